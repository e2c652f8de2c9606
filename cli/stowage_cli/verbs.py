"""The verbs. Each turns its arguments into variables of one playbook. Slow imports wait until one has been chosen."""

from __future__ import annotations

import dataclasses
import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

import click
from click.shell_completion import get_completion_class

from .options import NO_PIPE, check_option, json_option, runs, yes_option
from .request import Exit, Request

_EPILOG = """\b
Examples:
  stowage up --workers 5
  stowage preview dump.json --html page.html
  stowage apply -i hosts.ini

\b
Exit codes:
  0 done   1 failed, refused or faults found   2 wrong usage
  3 the plan was not approved   130 interrupted
"""
_version_option = click.option("--kube-version", metavar="VERSION", help="Kubernetes' version, such as 1.34.3.")


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Verbs, epilog=_EPILOG, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stowage", message="stowage %(version)s")
def stowage() -> None:
    """Run the same pods on fewer nodes of a kubeadm cluster.

    A verb acts on a local container cluster, unless -i names an inventory.
    """


def _verb(*examples: str, name: str | None = None) -> Callable[[Callable[..., None]], click.Command]:
    return stowage.command(name, epilog="\b\nExamples:\n" + "\n".join(f"  {each}" for each in examples))


def _run(request: Request, lines: Callable[[Any], Sequence[str]] | None = None) -> None:
    from .session import Session

    sys.exit(Session(request).run(lines))


def _run_approved(request: Request, digest_variable: str, yes: bool) -> None:
    from .session import Session

    sys.exit(Session(request).run_approved(digest_variable, yes))


def _profile_options(verb: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--force", is_flag=True, help="Remove a profile even though workloads name it."),
        click.option("--uninstall", is_flag=True, help="Take back all that Stowage did to the scheduler."),
        click.option("--restore", is_flag=True, help="Take back the last change."),
        click.option("-f", "--file", metavar="FILE", type=NO_PIPE, help="A whole KubeSchedulerConfiguration."),
        click.option("-p", "--profile", multiple=True, metavar="NAME=PRESET", help="A profile to add or replace."),
    ):
        verb = option(verb)
    return verb


def _with_profiles(request: Request, profile: Sequence[str], file: str | None, **flags: bool) -> Request:
    entries = []
    for name, _, preset in (each.partition("=") for each in profile):
        if not (name and preset):
            raise click.BadParameter("Write NAME=PRESET, as in batch=pack.", param_hint="--profile")
        entries.append({"schedulerName": name, "preset": preset})
    switches = {f"scheduler_{name}": True for name, is_on in flags.items() if is_on}
    return request.with_variables(scheduler_profiles=entries or None, scheduler_config_file=file, **switches)


@_verb("stowage up", "stowage up --workers 5", "stowage up --name ha --control-planes 3")
@click.option("-w", "--workers", type=int, help="How many workers. A new cluster gets 3.")
@click.option("--control-planes", type=int, help="How many control-plane nodes. A new cluster gets 1.")
@_version_option
@check_option
@runs("site")
def up(request: Request, workers: int | None, control_planes: int | None, kube_version: str | None) -> None:
    """Create a cluster, or add nodes to one."""
    _run(request.with_variables(worker_count=workers, control_plane_count=control_planes, kube_version=kube_version))


@_verb("stowage down", "stowage down -i staging.ini --confirm staging")
@click.option("--confirm", metavar="NAME", help="The cluster's name. SSH hosts are reset only with it.")
@check_option
@runs("destroy")
def down(request: Request, confirm: str | None) -> None:
    """Remove a cluster, with all its data."""
    _run(request.with_variables(stowage_confirm=confirm))


@_verb("stowage list", name="list")
@json_option
def list_clusters(as_json: bool) -> None:
    """List the local clusters."""
    from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.list import clusters

    report = clusters.report()
    if as_json:
        click.echo(json.dumps(report, indent=2))
    else:
        click.echo("\n".join([*report["summary"], *report["errors"]]), err=report["failed"])
    sys.exit(Exit.FAILED if report["failed"] else Exit.DONE)


@_verb("stowage stop")
@check_option
@runs("stop")
def stop(request: Request) -> None:
    """Stop a local cluster, and keep its data."""
    _run(request)


@_verb("stowage start")
@check_option
@runs("start")
def start(request: Request) -> None:
    """Start a local cluster again."""
    _run(request)


@_verb("stowage load myapp:dev", "stowage load ./myapp.tar --node stowage-worker-1")
@click.argument("image", type=NO_PIPE)
@click.option("--node", multiple=True, help="Only this node. Then nodes that are added later do not get the image.")
@check_option
@runs("load_image")
def load(request: Request, image: str, node: Sequence[str]) -> None:
    """Copy an image, or an archive, to the nodes."""
    _run(request.with_variables(stowage_image=image, stowage_nodes=list(node) or None))


def _urls(report: Any) -> list[str]:
    if urls := [row["url"] for row in report["services"] if row["url"]]:
        return urls
    reasons = (f" {row['namespace']}/{row['name']}: {row['note']}." for row in report["services"][:3])
    raise click.ClickException(f"There is no URL.{''.join(reasons)}")


@_verb("stowage service", "curl $(stowage service web --url)")
@click.argument("service", required=False, metavar="[[NAMESPACE/]NAME]")
@click.option("--url", is_flag=True, help="Print only the URLs, one on a line.")
@runs("services")
def service(request: Request, service: str | None, url: bool) -> None:
    """List Services, with URLs that work from here."""
    _run(request.with_variables(stowage_service=service), _urls if url else None)


@_verb("stowage logs", "stowage logs incident -i hosts.ini")
@click.argument("folder", required=False, type=click.Path())
@runs("logs")
def logs(request: Request, folder: str | None) -> None:
    """Gather the nodes' logs into a folder."""
    _run(request.with_variables(logs_dir=folder))


@_verb("stowage validate scheduler.yaml --kube-version 1.33.4")
@click.argument("file", type=NO_PIPE)
@_version_option
@runs("validate")
def validate(request: Request, file: str, kube_version: str | None) -> None:
    """Check a scheduler's file, with no cluster."""
    _run(request.with_variables(stowage_config_file=file, kube_version=kube_version))


@_verb("stowage status", "stowage status -i hosts.ini --placement")
@click.option("--placement", is_flag=True, help="Also show how full each node is.")
@runs("status")
def status(request: Request, placement: bool) -> None:
    """Audit the scheduler. It fails on a fault."""
    _run(request.with_variables(status_placement=placement or None))


@_verb("stowage plan -i hosts.ini", "stowage plan --profile batch=pack")
@_profile_options
@runs("scheduler")
def plan(request: Request, **asked: Any) -> None:
    """Show what apply would change."""
    _run(dataclasses.replace(_with_profiles(request, **asked), check=True, diff=True))


@_verb("stowage apply -i hosts.ini", "stowage apply --profile batch=pack", "stowage apply -i hosts.ini --restore")
@_profile_options
@yes_option
@runs("scheduler")
def apply(request: Request, yes: bool, **asked: Any) -> None:
    """Roll scheduler profiles and routes out."""
    _run_approved(_with_profiles(request, **asked), "scheduler_plan_digest", yes)


@_verb("stowage preview -i hosts.ini", "stowage preview dump.json --html page.html")
@click.argument("dump", required=False, type=NO_PIPE)
@click.option("--html", metavar="FILE", type=NO_PIPE, help="Write a page with the result.")
@runs("preview")
def preview(request: Request, dump: str | None, html: str | None) -> None:
    """See what packing would save.

    DUMP is a file from `kubectl get nodes,pods,... -A -o json`, which is read in place of a cluster.
    """
    _run(request.with_variables(stowage_snapshot=dump, preview_html=html))


@_verb("stowage consolidate -i hosts.ini", "stowage consolidate -i hosts.ini --release")
@click.option("--spare-nodes", type=int, help="Leave room to lose this many nodes. By default 1.")
@click.option("--max-nodes", type=int, help="Free at most this many.")
@click.option("--release", is_flag=True, help="Uncordon the nodes that were freed.")
@check_option
@yes_option
@runs("consolidate")
def consolidate(request: Request, spare_nodes: int | None, max_nodes: int | None, release: bool, yes: bool) -> None:
    """Empty the nodes that can be spared."""
    request = request.with_variables(
        consolidate_spare_nodes=spare_nodes, consolidate_max_nodes=max_nodes, consolidate_release=release or None
    )
    _run_approved(request, "consolidate_plan_digest", yes)


@_verb("stowage upgrade 1.34.3 -i hosts.ini")
@click.argument("version", required=False)
@check_option
@yes_option
@runs("upgrade")
def upgrade(request: Request, version: str | None, yes: bool) -> None:
    """Move a cluster to another version.

    VERSION is the inventory's kube_version, unless it is given.
    """
    _run_approved(request.with_variables(kube_version=version), "upgrade_plan_digest", yes)


@_verb("stowage remove-node stowage-worker-3")
@click.argument("node")
@check_option
@yes_option
@runs("remove_node")
def remove_node(request: Request, node: str, yes: bool) -> None:
    """Drain a node, and take it out of its cluster."""
    _run_approved(request.with_variables(stowage_node=node), "remove_node_plan_digest", yes)


@_verb('eval "$(stowage completion bash)"', "stowage completion fish | source")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script for a shell's completion."""
    kind = get_completion_class(shell)
    assert kind
    click.echo(kind(stowage, {}, "stowage", "_STOWAGE_COMPLETE").source())
