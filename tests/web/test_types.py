"""client.d.ts is true of client.js, and the explorer's own code is checked against it."""

import shutil
import subprocess
from pathlib import Path

import streamapi
from tests.support.needs import needs_program

WEB = Path(streamapi.__file__).with_name("web")
OPTIONS = (
    "--noEmit --strict --allowJs --checkJs --target esnext --module preserve --skipDefaultLibCheck"
)
PROGRAM = """
import * as declared from "./client.mjs";
import * as built from "./built.js";

const made = new built.Client("", { key: async () => "" });
const documents: Omit<declared.Client, "stream"> = made;
const stream: declared.Stream = made.stream("flights");
const error: declared.StreamError = new built.StreamError("", "");
const noneUndeclared: keyof declared.Client = "" as keyof built.Client;

const client = new declared.Client("http://127.0.0.1:8080");
for await (const batch of client.stream<{ alt: number }>("flights", { follow: true })) {
  batch.records[0].alt.toFixed();
  // @ts-expect-error
  batch.records[0].ident;
}
// @ts-expect-error
client.stream("flights", { limit: "ten" });
"""


@needs_program("tsc")
def test_the_types_hold(tmp_path):
    shutil.copytree(WEB, tmp_path, dirs_exist_ok=True)
    # Under its own name, the declarations would stand in for it.
    shutil.copy(WEB / "client.js", tmp_path / "built.js")
    shutil.copy(WEB / "client.d.ts", tmp_path / "client.d.mts")
    (tmp_path / "program.ts").write_text(PROGRAM)
    command = ["tsc", *OPTIONS.split(), "program.ts", "main.js"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout
