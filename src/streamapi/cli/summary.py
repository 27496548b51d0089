from typing import Any

import click
import orjson

from streamapi.cli.target import find_target, target_options
from streamapi.engine.summary import Summary
from streamapi.query.params import parse_query
from streamapi.query.summary import SummaryQuery


@click.command()
@click.option("--distinct", multiple=True, metavar="A,B", help="Count their distinct values.")
@click.option("--top", multiple=True, metavar="A,B", help="List their most frequent values.")
@click.option("--histogram", multiple=True, metavar="A,B", help="Count numbers or times in bins.")
@click.option("--repeats", multiple=True, metavar="A,B", help="The share of values seen recently.")
@click.option("--overlap", multiple=True, metavar="A,B", help="Compare values with --versus.")
@click.option("--versus", multiple=True, metavar="EXPRESSION", help="The other query's --where.")
@target_options
def summary(**options: Any) -> None:
    """Summarise files, or with --config one dataset, as JSON."""
    target = find_target(**options)
    query = parse_query(SummaryQuery, target.query)
    work = Summary(target.service, target.caller, target.name, query)
    for _ in work.run():
        pass
    answer = work.answer()
    click.echo(orjson.dumps(answer, option=orjson.OPT_INDENT_2))
    for warning in answer["warnings"]:
        click.echo(f"warning: {warning['detail']}", err=True)
    if not answer["count"]:
        target.explain_emptiness()
