from django.urls import path

from reviews.learning import views

urlpatterns = [
    path("workspaces/<id:workspace_id>/memory/", views.memory, name="memory"),
    path("workspaces/<id:workspace_id>/memory/offers/", views.offers, name="retirement_offers"),
    path("memory/<id:item_id>/decide/", views.decide, name="decide"),
    path("memory/<id:item_id>/", views.item_page, name="memory_item"),
    path("memory/<id:item_id>/pin/", views.pin, name="pin"),
    path("memory/<id:item_id>/retire/", views.retire, name="retire"),
    path("memory/<id:item_id>/check/drop/", views.drop_check, name="drop_check"),
    path("memory/<id:item_id>/check/accept/", views.accept_check, name="accept_check"),
    path("memory/<id:item_id>/split/", views.split_lesson, name="split_lesson"),
    path("memory/<id:item_id>/offer/", views.answer_offer, name="answer_offer"),
    path("memory/<id:item_id>/changes/<seq:change_id>/undo/", views.undo, name="undo_change"),
    path("memory/<id:item_id>/conflict/", views.settle_conflict, name="settle_conflict"),
    path("workspaces/<id:workspace_id>/memory/offers/count/", views.offer_count, name="offer_count"),
]
