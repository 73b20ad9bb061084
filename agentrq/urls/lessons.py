"""Lessons that replace or repeat others."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
