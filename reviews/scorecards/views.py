"""A workspace's scorecard, with its learning curve."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.http import HttpResponse
from django.urls import reverse
from django.utils.dateformat import format as format_date
from django.utils.http import urlencode

from foundation.pages.charts import Chart, Label, Value, round_top
from foundation.pages.http import Request, page_of, parameter, show
from reviews.judge.queries import judge_records, unconfirmed_approvals
from reviews.learning.records import with_teachings
from reviews.models import Verdict, load_comments
from reviews.sampling.selection import sampling_totals
from reviews.sampling.services import approvals_needed, autonomy_of
from reviews.scorecards import curves
from reviews.scorecards.corrections import FEWEST_TASKS, TASKS_A_CHART, Series, catches_of, corrections_of
from reviews.scorecards.curves import Point
from reviews.scorecards.queries import SPEND_DAYS, WINDOW, card_of
from tasks import views
from workspaces.models import Workspace
from workspaces.shortcuts import get_workspace

PAGE_SIZE = 50


def scorecard(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    standing = Verdict.objects.standing().filter(workspace=workspace)
    shows_judge = parameter(request, "by") == "supervisor"
    chosen = standing.automatic() if shows_judge else standing.deliberate()
    page = page_of(request, chosen.select_related("task").defer("task__brief"), views.PAGE_SIZE)
    load_comments(verdicts := list(page))
    context = {
        "workspace": workspace,
        "card": card_of(workspace),
        "page": page,
        "verdicts": with_teachings(verdicts),
        "shows_judge": shows_judge,
        "judge": judge_records([workspace.id])[workspace.id],
        "can_spot_check": unconfirmed_approvals(request.actor, workspace.id).exists(),
        "window": WINDOW,
        "spend_days": SPEND_DAYS,
        **(_progress(workspace) if page.number == 1 else {}),
    }
    return show(request, "reviews/scorecards/scorecard.html", context)


def _progress(workspace: Workspace) -> dict[str, object]:
    autonomy = autonomy_of(workspace)
    corrections = corrections_of([workspace.id], TASKS_A_CHART)[workspace.id]
    return {
        "corrections": corrections,
        "repeated_chart": _trend_chart(corrections.repeated),
        "changed_chart": _trend_chart(corrections.changed),
        "catches": catches_of([workspace.id])[workspace.id],
        "fewest_tasks": FEWEST_TASKS,
        "charts": curve_charts(workspace.id),
        "autonomy": autonomy,
        "approvals_needed": approvals_needed(autonomy),
        "tally": sampling_totals(workspace.id),
    }


def _trend_chart(series: Series) -> Chart | None:
    if not (groups := series.groups):
        return None
    start, end = groups[0].start, groups[-1].end
    pattern = _date_format(end - start)
    values = [
        Value(
            (place + 0.5) / len(groups),
            each.share,
            f"{each.percent}% in {each.tasks:,} tasks from {format_date(each.start, pattern)}",
        )
        for place, each in enumerate(groups)
    ]
    percents = ", ".join(f"{each.percent}%" for each in groups)
    return Chart(
        "",
        f"Over {len(series.readings):,} tasks, oldest first: {percents}.",
        values,
        top=round_top(max(each.share for each in groups)),
        ticks=[Label(0, format_date(start, pattern)), Label(1, format_date(end, pattern))],
        is_small=True,
    )


def _date_format(span: timedelta) -> str:
    return "j M, H:i" if span < timedelta(days=7) else "j M Y"


def changes(request: Request, workspace_id: str) -> HttpResponse:
    """List the changes to memory that a mark on the learning curve stands for."""
    workspace = get_workspace(request, workspace_id)
    since, until = _moment(request, "since"), _moment(request, "until")
    rows = curves.memory_changes([workspace.id], since, until).select_related("item", "version")
    page = page_of(request, rows.defer("version__embedding"), PAGE_SIZE)
    summary = curves.summaries_of(rows).get(workspace.id)
    context = {"workspace": workspace, "since": since, "until": until, "page": page, "summary": summary}
    return show(request, "reviews/scorecards/memory_changes.html", context)


def _moment(request: Request, name: str) -> datetime | None:
    try:
        return datetime.fromisoformat(parameter(request, name)).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


@dataclass(frozen=True)
class CurveRow:
    point: Point
    memory: str
    memory_url: str


@dataclass(frozen=True)
class CurveCharts:
    curve: curves.Curve
    marks: list[curves.SetupMark]
    rows: list[CurveRow]

    @property
    def date_format(self) -> str:
        return _date_format(self.curve.points[-1].end - self.curve.points[0].start)

    @property
    def approval(self) -> Chart:
        values = [
            self._value(
                p, p.approval.share, f"{p.approval.count:,} of {p.tasks:,} approved", has_interval=True
            )
            for p in self.curve.points
        ]
        return Chart(
            "First-pass approval",
            self.curve.summary,
            values,
            ticks=self._ticks(with_middle=True),
            rules=[
                Label(self._x(mark.tasks_before), str(n), mark.text) for n, mark in enumerate(self.marks, 1)
            ],
            notes=[
                Label(self._middle(row.point), "", row.memory, row.memory_url)
                for row in self.rows
                if row.memory
            ],
        )

    @property
    def revisions(self) -> Chart:
        values = [
            self._value(p, p.revisions_per_task, f"{p.revisions_per_task:.2f} revisions per task")
            for p in self.curve.points
        ]
        return Chart(
            "Revisions per task",
            f"From {values[0].y:.2g} at first to {values[-1].y:.2g} at last.",
            values,
            top=round_top(max(value.y for value in values)),
            format="{:.2g}".format,
            ticks=self._ticks(with_middle=False),
            rules=[Label(self._x(mark.tasks_before), "") for mark in self.marks],
            is_small=True,
        )

    def _value(self, point: Point, y: float, words: str, *, has_interval: bool = False) -> Value:
        interval = (point.approval.low, point.approval.high) if has_interval else None
        return Value(
            self._middle(point), y, f"Tasks {point.first_task:,} to {point.last_task:,}: {words}", interval
        )

    def _ticks(self, *, with_middle: bool) -> list[Label]:
        points = self.curve.points
        middle, last = points[len(points) // 2], points[-1]
        ticks = [self._tick(0, 1, points[0].start), self._tick(1, last.last_task, last.end)]
        if with_middle and len(points) > 3:
            ticks.append(self._tick(self._x(middle.first_task - 1), middle.first_task, middle.start))
        return ticks

    def _tick(self, x: float, task: int, moment: datetime) -> Label:
        return Label(x, f"Task {task:,}", format_date(moment, self.date_format))

    def _middle(self, point: Point) -> float:
        return self._x(point.last_task - point.tasks / 2)

    def _x(self, tasks_before: float) -> float:
        return tasks_before / self.curve.tasks


def curve_charts(workspace_id: str) -> CurveCharts | None:
    curve = curves.curve_of(workspace_id)
    if not curve.points:
        return None
    rows = {point: CurveRow(point, "", "") for point in curve.points}
    for mark in curves.memory_marks_on(curve, workspace_id):
        rows[mark.point] = CurveRow(mark.point, mark.text, _url(mark, workspace_id))
    return CurveCharts(curve, curves.marks_on(curve, workspace_id), list(rows.values()))


def _url(mark: curves.MemoryMark, workspace_id: str) -> str:
    period = {"since": mark.point.start, "until": mark.until}
    query = urlencode({name: moment.isoformat() for name, moment in period.items() if moment})
    return f"{reverse('memory_changes', args=[workspace_id])}?{query}"
