from django.urls import path

from supervision.requests import views
from supervision.talk import views as talk

urlpatterns = [
    path("requests/", views.request_list, name="requests"),
    path("requests/new/", views.create, name="new_request"),
    path("requests/<id:request_id>/", views.request_page, name="request"),
    path("requests/<id:request_id>/request.txt", views.request_text, name="request_text"),
    path("requests/<id:request_id>/answer.txt", views.answer_text, name="answer_text"),
    path("requests/<id:request_id>/choose/", views.choose, name="choose_worker"),
    path("requests/<id:request_id>/question/", views.answer_question, name="answer_question"),
    path("requests/<id:request_id>/none-fits/", views.none_fits, name="none_fits"),
    path("requests/<id:request_id>/for-supervisor/", talk.give_to_supervisor, name="give_to_supervisor"),
    path("requests/<id:request_id>/for-worker/", talk.give_to_worker, name="give_to_worker"),
    path("requests/<id:request_id>/cancel/", views.cancel, name="cancel_request"),
    path("requests/<id:request_id>/accept/", views.accept, name="accept_answer"),
    path("requests/<id:request_id>/send-back/", views.send_back, name="send_answer_back"),
    path("requests/<id:request_id>/share/", views.share, name="share"),
    path("request-files/<id:file_id>/", views.request_file, name="request_file"),
    path("shared/<slug:secret>/", views.shared, name="shared"),
]
