from django.urls import include, path

urlpatterns = [
    path("", include("integrations.automations.urls")),
    path("", include("integrations.destinations.urls")),
    path("", include("integrations.erasure.urls")),
    path("", include("integrations.imports.urls")),
    path("", include("integrations.search.urls")),
]
