"""The step of a host's poll that follows our open pull requests. A quiet one costs no request of its own."""

from integrations.code_hosts.client import Host
from integrations.code_hosts.errors import HostError, Rejected, Unavailable
from integrations.shipping import feedback
from integrations.shipping.models import OwnPullRequest
from integrations.shipping.pull_requests import look_up, pull_requests_in, record_end
from tasks.code.models import Repository

# A host's times are whole seconds, so a comment that comes just after a read may not change them.
READS_A_STAMP = 2


def follow_pull_requests(repository: Repository, host: Host) -> None:
    """Follow each in turn. What goes wrong with one is raised after the others."""
    if not (pulls := list(pull_requests_in(repository).open().order_by("id"))):
        return
    stamps = {head.number: head.stamp for head in host.open_pull_requests()}
    failure: HostError | None = None
    for pull in pulls:
        try:
            if pull.number in stamps:
                _read_comments(pull, stamps[pull.number], repository, host)
            elif (found := look_up(pull, host)) and found.is_open:  # A very long list is cut off.
                _read_comments(pull, found.stamp, repository, host)
            else:
                record_end(pull, found)
        except Rejected as error:
            failure = Rejected(f"Pull request #{pull.number} cannot be followed. {error}", error.status)
        except Unavailable as error:
            failure = error
        except OwnPullRequest.DoesNotExist:
            continue  # Its task has just been erased.
    if failure:
        raise failure


def _read_comments(pull: OwnPullRequest, stamp: str, repository: Repository, host: Host) -> None:
    reads = pull.reads if stamp == pull.stamp else 0
    if reads >= READS_A_STAMP or not feedback.is_listening(pull):
        return
    remarks = feedback.new_remarks(pull, host)
    if not remarks or feedback.pass_on(pull, remarks, repository):
        OwnPullRequest.objects.filter(pk=pull.pk).update(stamp=stamp, reads=reads + 1)
