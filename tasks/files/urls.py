from django.urls import path

from tasks.files import views

urlpatterns = [
    path("attachments/<id:attachment_id>/", views.attachment, name="attachment"),
    path("attachments/<id:attachment_id>/picture/", views.picture, name="picture"),
    path("attachments/<id:attachment_id>/preview/", views.preview, name="file_preview"),
]
