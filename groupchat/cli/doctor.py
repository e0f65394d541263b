"""`groupchat doctor`."""

from __future__ import annotations

import sys
from collections.abc import Sequence

import click

from groupchat._util.text import printable
from groupchat.cli.model_checks import CHECKS, Observation, examine
from groupchat.models.config import LLMConfig


@click.command()
@click.argument("model")
@click.option("--base-url", metavar="URL", help="Where the model is served.")
@click.option("--api-type", metavar="NAME", help="Its provider or protocol, such as anthropic or responses.")
@click.option("--config", "config_file", metavar="FILE", help="A config list that has the model's settings.")
@click.option("--skip", multiple=True, type=click.Choice(list(CHECKS)), help="Leave a check out. May be repeated.")
def command(
    model: str, base_url: str | None, api_type: str | None, config_file: str | None, skip: Sequence[str]
) -> None:
    """Make about twenty short calls to MODEL, on your own key, and say what works."""
    entry = LLMConfig.from_json(path=config_file).where(model=model).resolved()[0] if config_file else {"model": model}
    entry |= {key: value for key, value in {"base_url": base_url, "api_type": api_type}.items() if value}
    findings = []
    for finding in examine(LLMConfig(entry), [name for name in CHECKS if name not in skip]):
        findings.append(finding)
        click.echo(f"{finding.check:<10} {_verdict(finding)} {printable(finding.detail)}")
    click.echo(_spent(findings))
    sys.exit(1 if any(finding.is_fault for finding in findings) else 0)


def _verdict(finding: Observation) -> str:
    if finding.works:
        return click.style("works", fg="green")
    return click.style("FAILS", fg="red") if finding.is_fault else click.style("no   ", fg="yellow")


def _spent(findings: Sequence[Observation]) -> str:
    usages = [usage for finding in findings for usage in finding.usages]
    costs = [usage.cost for usage in usages]
    cost = "an unknown cost" if None in costs else f"${sum(filter(None, costs)):.4f}"
    calls = sum(usage.calls for usage in usages)
    return f"\nCalls: {calls}. Tokens: {sum(usage.total_tokens for usage in usages):,}, at {cost}."
