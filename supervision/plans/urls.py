from django.urls import path

from supervision.plans import views

urlpatterns = [
    path("requests/<id:request_id>/approve/", views.approve, name="approve_plan"),
    path("requests/<id:request_id>/replan/", views.replan, name="replan"),
    path("requests/<id:request_id>/keep-plan/", views.keep_plan, name="keep_plan"),
    path("requests/<id:request_id>/use-similar/", views.use_similar, name="use_similar"),
    path("requests/<id:request_id>/steps/new/", views.new_step, name="new_step"),
    path("steps/<id:step_id>/", views.edit_step, name="edit_step"),
    path("steps/<id:step_id>/remove/", views.remove_step, name="remove_step"),
    path("steps/<id:step_id>/reorder/", views.reorder_step, name="reorder_step"),
    path("steps/<id:step_id>/mark/", views.mark_step, name="mark_step"),
    path("steps/<id:step_id>/skip/", views.skip_step, name="skip_step"),
    path("pieces/<id:piece_id>/retry/", views.retry_piece, name="retry_piece"),
    path("pieces/<id:piece_id>/reassign/", views.reassign_piece, name="reassign_piece"),
    path("pieces/<id:piece_id>/skip/", views.skip_piece, name="skip_piece"),
    path("pieces/<id:piece_id>/revise/", views.revise_piece, name="revise_piece"),
    path("settings/briefs/", views.briefs, name="briefs"),
    path("settings/briefs/<id:lesson_id>/", views.change_lesson, name="brief_lesson"),
    path("settings/specialists/", views.specialist_list, name="specialists"),
    path("workspaces/<id:workspace_id>/keep/", views.keep, name="keep_specialist"),
]
