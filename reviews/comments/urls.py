from django.urls import path

from reviews.comments import views

urlpatterns = [
    path("outputs/<id:output_id>/comments/", views.comments, name="comments"),
    path("comments/<id:comment_id>/", views.comment, name="comment"),
]
