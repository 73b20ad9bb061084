"""Lessons that replace or repeat others."""

from django.urls import path

from agentrq.dashboard.views import memory

urlpatterns = [
    path("memory/<id:item_id>/conflict/", memory.settle_conflict, name="settle_conflict"),
    path("workspaces/<id:workspace_id>/memory/offers/count/", memory.offer_count, name="offer_count"),
]
