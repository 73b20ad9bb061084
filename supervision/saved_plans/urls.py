from django.urls import path

from supervision.saved_plans import views

urlpatterns = [
    path("requests/<id:request_id>/save/", views.save, name="save_plan"),
    path("plans/", views.plan_list, name="saved_plans"),
    path("plans/<id:plan_id>/", views.run, name="saved_plan"),
    path("plans/<id:plan_id>/delete/", views.delete, name="delete_plan"),
]
