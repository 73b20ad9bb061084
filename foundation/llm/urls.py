from django.urls import path

from foundation.llm import views

urlpatterns = [
    path("settings/models/duties/", views.assign_duties, name="duties"),
    path("settings/models/", views.model_list, name="models"),
    path("settings/models/<id:model_id>/", views.edit, name="model"),
    path("settings/models/<id:model_id>/check/", views.check, name="check_model"),
    path("settings/models/<id:model_id>/default/", views.choose_default, name="default_model"),
    path("settings/models/<id:model_id>/remove/", views.remove, name="remove_model"),
]
