"""Lessons and examples."""

from django.urls import path

from agentrq.dashboard.views import memory, memory_files

urlpatterns = [
    path("workspaces/<id:workspace_id>/memory/", memory.memory, name="memory"),
    path("workspaces/<id:workspace_id>/memory/offers/", memory.offers, name="retirement_offers"),
    path("workspaces/<id:workspace_id>/memory/export/", memory_files.export, name="export_memory"),
    path("workspaces/<id:workspace_id>/memory/import/", memory_files.upload, name="import_memory"),
    path("memory/<id:item_id>/decide/", memory.decide, name="decide"),
    path("memory/<id:item_id>/", memory.item_page, name="memory_item"),
    path("memory/<id:item_id>/pin/", memory.pin, name="pin"),
    path("memory/<id:item_id>/retire/", memory.retire, name="retire"),
    path("memory/<id:item_id>/offer/", memory.answer_offer, name="answer_offer"),
    path("memory/<id:item_id>/changes/<seq:change_id>/undo/", memory.undo, name="undo_change"),
    path("memory/<id:item_id>/conflict/", memory.settle_conflict, name="settle_conflict"),
    path("workspaces/<id:workspace_id>/memory/offers/count/", memory.offer_count, name="offer_count"),
]
