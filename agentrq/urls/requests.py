"""Requests, their plans, and how the supervisor delegates."""

from django.urls import path

from agentrq.dashboard.views import delegating, plans, requests, saved_plans

urlpatterns = [
    path("requests/", requests.request_list, name="requests"),
    path("requests/new/", requests.create, name="new_request"),
    path("requests/<id:request_id>/", requests.request_page, name="request"),
    path("requests/<id:request_id>/request.txt", requests.request_text, name="request_text"),
    path("requests/<id:request_id>/answer.txt", requests.answer_text, name="answer_text"),
    path("requests/<id:request_id>/choose/", requests.choose, name="choose_worker"),
    path("requests/<id:request_id>/none-fits/", requests.none_fits, name="none_fits"),
    path("requests/<id:request_id>/cancel/", requests.cancel, name="cancel_request"),
    path("requests/<id:request_id>/accept/", requests.accept, name="accept_answer"),
    path("requests/<id:request_id>/send-back/", requests.send_back, name="send_answer_back"),
    path("requests/<id:request_id>/share/", requests.share, name="share"),
    path("request-files/<id:file_id>/", requests.request_file, name="request_file"),
    path("shared/<slug:secret>/", requests.shared, name="shared"),
    path("requests/<id:request_id>/approve/", plans.approve, name="approve_plan"),
    path("requests/<id:request_id>/replan/", plans.replan, name="replan"),
    path("requests/<id:request_id>/keep-plan/", plans.keep_plan, name="keep_plan"),
    path("requests/<id:request_id>/use-similar/", plans.use_similar, name="use_similar"),
    path("requests/<id:request_id>/steps/new/", plans.new_step, name="new_step"),
    path("steps/<id:step_id>/", plans.edit_step, name="edit_step"),
    path("steps/<id:step_id>/remove/", plans.remove_step, name="remove_step"),
    path("steps/<id:step_id>/reorder/", plans.reorder_step, name="reorder_step"),
    path("steps/<id:step_id>/skip/", plans.skip_step, name="skip_step"),
    path("pieces/<id:piece_id>/retry/", plans.retry_piece, name="retry_piece"),
    path("pieces/<id:piece_id>/reassign/", plans.reassign_piece, name="reassign_piece"),
    path("pieces/<id:piece_id>/skip/", plans.skip_piece, name="skip_piece"),
    path("pieces/<id:piece_id>/revise/", plans.revise_piece, name="revise_piece"),
    path("requests/<id:request_id>/save/", saved_plans.save, name="save_plan"),
    path("plans/", saved_plans.plan_list, name="saved_plans"),
    path("plans/<id:plan_id>/", saved_plans.run, name="saved_plan"),
    path("plans/<id:plan_id>/delete/", saved_plans.delete, name="delete_plan"),
    path("settings/briefs/", delegating.briefs, name="briefs"),
    path("settings/briefs/<id:lesson_id>/", delegating.change_lesson, name="brief_lesson"),
    path("settings/specialists/", delegating.specialist_list, name="specialists"),
    path("workspaces/<id:workspace_id>/keep/", delegating.keep, name="keep_specialist"),
]
