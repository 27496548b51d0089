"""An expression that a release took selects the same records for ever."""

import json
import re
import shutil
from pathlib import Path

import lark
from click.testing import CliRunner

from streamapi.cli import main
from streamapi.query import expression

FOLDER = Path(__file__).with_name("expressions")


def corpus():
    for line in (FOLDER / "corpus.txt").read_text().splitlines():
        if line.startswith("["):
            dataset, place = line.strip("[]").split()
        elif line and not line.startswith("#"):
            outcome, text = line.split("  ", 1)
            yield dataset, place, text.strip(), outcome


def outcome_of(folder, dataset, place, text):
    config = folder / "streamapi.toml"
    grant = f"[users.acme.grants.{dataset}]\nwhere = {json.dumps(text)}\n"
    config.write_text((FOLDER / "datasets.toml").read_text() + grant * (place == "grant"))
    options = {"grant": ["--as", "acme"], "query": ["--where", text]}[place]
    command = ["cat", "--config", str(config), dataset, *options]
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    if result.exit_code:
        return "refused" if re.search("where: |no list", result.stderr) else result.stderr
    records = map(json.loads, result.stdout.splitlines())
    return " ".join(str(each.get("n") or each["pos"]) for each in records) or "none"


def test_each_expression_selects_its_records_or_is_refused(tmp_path):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)
    changed = [
        f"{text} gave {found}, not {outcome}"
        for dataset, place, text, outcome in corpus()
        if (found := outcome_of(tmp_path, dataset, place, text)) != outcome
    ]
    assert not changed, "\n".join(changed)


def test_the_corpus_uses_the_whole_grammar():
    parser = lark.Lark(expression._GRAMMAR, start="any", parser="lalr", keep_all_tokens=True)
    used = set()
    for text in (text for _, _, text, outcome in corpus() if outcome != "refused"):
        for tree in parser.parse(text).iter_subtrees():
            tokens = [child for child in tree.children if isinstance(child, lark.Token)]
            used |= {tree.data, *tokens, *(token.type for token in tokens)}
    forms = {rule.alias for rule in parser.rules if rule.alias}
    terminals = {terminal.name for terminal in parser.terminals} - set(parser.ignore_tokens)
    assert {*forms, *terminals, *expression._OPERATORS} - used == set()
