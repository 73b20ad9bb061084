from django.urls import path

from supervision.cards import views

urlpatterns = [
    path("cards/<id:card_id>/", views.card_page, name="card"),
    path("cards/<id:card_id>/edit/", views.edit, name="edit_card"),
    path("cards/<id:card_id>/confirm/", views.confirm, name="confirm_card"),
    path("cards/<id:card_id>/dismiss/", views.dismiss, name="dismiss_card"),
]
