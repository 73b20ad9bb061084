"""Sampled review and learning curves."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
