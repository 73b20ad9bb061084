from django.contrib.auth.views import LogoutView
from django.urls import path

from workspaces.members import views

urlpatterns = [
    path("setup/<slug:secret>/", views.follow_link, name="setup"),
    path("join/<slug:secret>/", views.follow_link, name="join"),
    path("login/", views.Login.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("account/", views.change_password, name="account"),
    path("settings/people/", views.people, name="people"),
    path("settings/people/<id:user_id>/", views.person, name="person"),
    path("settings/people/<id:user_id>/link/", views.password_link, name="password_link"),
]
