"""The manual is true: its examples run or at least parse, and its links and reference hold."""

import ast
import gzip
import inspect
import os
import re
import runpy
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing
from datetime import timedelta
from functools import cache
from importlib import import_module
from pathlib import Path
from string import Template
from threading import Thread

import numpy as np
import polars as pl
import pytest
import typer
import uvicorn
from markdown_it import MarkdownIt

import forewarn
from forewarn.base.clock import TICKS
from forewarn.cli import commands
from forewarn.events import ReadOptions, read_events, read_times
from forewarn.events.recipes.schema import Recipe
from forewarn.risk.written import WrittenChart
from forewarn.simulate import simulate_home, simulate_people, simulate_ward
from forewarn.simulate.people import STORIES

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    *sorted(own.relative_to(ROOT).as_posix() for own in ROOT.glob("docs/**/*.md")),
]
COMMANDS = typer.main.get_command(commands()).commands
# Pages that have a test of their own, here or in tests/changes, or that need real data.
OTHER_FILES = re.compile(
    r"docs/(data|reading|standards|censoring|risk|monitor|performance|"
    r"paging|tutorial|benchmarks/|development)"
)
# Pages whose examples read only the files that `demo_folder` has in full.
WHOLE_FILES = re.compile(r"docs/(changes|diff|novelty|recipes|data\.)")
# An example that needs another machine, never ends, or takes long.
NOT_HERE = re.compile(r"scheduler|Client\(|--host |--serve|forewarn compare")
TYPED = re.compile(r"(forewarn|curl|make|python|export) |[A-Z_]+=")
DEFAULT_URL = "http://127.0.0.1:8000"


@cache
def tokens(page):
    parsed = MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))
    return [own for token in parsed for own in (token, *(token.children or ()))]


def examples(page):
    """In order: each block of Python or TOML, and each line for a shell, with its language."""
    for token in tokens(page):
        language, text = token.info.partition(" ")[0], re.sub(r"\\\n\s*", "", token.content)
        if language in ("python", "toml"):
            yield language, token.content
        elif language == "console":
            yield from (("shell", line) for line in re.findall(r"^\$ (.*)", text, re.M))
        elif language in ("sh", "bash", "shell") or token.type == "code_block":
            yield from (("shell", line) for line in text.splitlines() if TYPED.match(line))


def save_files(page):
    """A block such as ```toml site.toml is a file that the reader saves."""
    for token in tokens(page):
        if token.type == "fence" and (name := token.info.partition(" ")[2]):
            Path(name).write_text(token.content, encoding="utf-8")


def shown_output(page):
    """The lines that a page says its commands print. Three dots stand for the rest."""
    for token in tokens(page):
        if token.info == "console":
            lines = re.sub(r"\\\n", "", token.content).splitlines()
            yield from (line.removesuffix("...") for line in lines if not line.startswith("$ "))


def runnable(page):
    return [own for own in examples(page) if own[0] != "toml" and not NOT_HERE.search(own[1])]


def spans(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]


def words_of(line):
    return [word for word in shlex.split(line, comments=True) if word != "&"]


def check_command(name, *arguments):
    """The command exists, and takes these options and this many arguments."""
    command = COMMANDS[name]
    context = command.context_class(command)
    _, left_over, _ = command.make_parser(context).parse_args(list(arguments))
    assert not left_over, f"{name} does not take {left_over}"


def check_calls(code):
    """Each call on `forewarn` or on a `model` fits its signature."""
    owners = {"forewarn": forewarn, "model": forewarn.Model(None)}
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.ImportFrom(module=module, names=names) if module.startswith("forewarn"):
                assert all(hasattr(import_module(module), own.name) for own in names), module
            case ast.Call(func=ast.Attribute(ast.Name(owner), name)) if owner in owners:
                function = getattr(owners[owner], name)
                keywords = {own.arg: None for own in node.keywords if own.arg}
                bound = inspect.signature(function).bind(*node.args, **keywords).arguments
                if "options" in bound:
                    further = {own: None for own in bound["options"] if own != "stays"}
                    bound = inspect.signature(forewarn.survey_changes).bind("", **further).arguments
                assert bound.get("reading", {}).keys() <= ReadOptions.__annotations__.keys(), code


@pytest.mark.parametrize("page", PAGES)
def test_examples_fit_the_commands_and_the_signatures(page):
    found = list(examples(page))
    for span in spans(page):
        if re.fullmatch(r"(forewarn|model)\.\w+\(.*\)", span):
            found.append(("python", span))
        elif re.match(r"(forewarn|make|python) ", span):
            found.append(("shell", span))
        elif span.partition(" ")[0] in COMMANDS and re.search(r" (-|[A-Z]{4})", span):
            found.append(("shell", f"forewarn {span}"))
    for language, code in found:
        if language == "python":
            check_calls(code)
        elif language == "toml":
            (WrittenChart if "[[rows]]" in code else Recipe).model_validate(tomllib.loads(code))
        else:
            match words_of(code):
                case ["forewarn", name, *arguments] if name != "--help":
                    check_command(name, *arguments)
                case ["make", target, *_]:
                    assert f"\n{target}:" in (ROOT / "Makefile").read_text(), code
                case ["python", script, *_] if script.endswith(".py"):
                    assert (ROOT / script).exists(), code


@pytest.mark.parametrize("page", [own for own in PAGES if not re.search("bench|devel", own)])
def test_every_option_named_exists(page):
    known = {
        flag
        for command in COMMANDS.values()
        for own in command.params
        for flag in (*own.opts, *own.secondary_opts)
    }
    named = {found[0] for span in spans(page) if (found := re.match(r"--[a-z-]+", span))}
    assert named <= known | {"--help", "--version"}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for token in tokens(page):
        target = token.attrs.get("href") or token.attrs.get("src")
        if target and not re.match(r"\w+:", target):
            name, _, anchor = target.partition("#")
            path = (ROOT / page).parent / name if name else ROOT / page
            assert path.exists(), target
            assert not anchor or anchor in anchors(path), target


def anchors(page):
    """As GitHub makes them."""
    found = tokens(page)
    titles = [found[at + 1].content for at, own in enumerate(found) if own.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_reference_is_what_the_code_gives():
    maker = runpy.run_path(str(ROOT / "docs/make_api.py"))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["page"](), "Run: make docs"
    shells = {own.split()[0] for own in maker["COMMANDS"].values()}
    assert COMMANDS.keys() - shells == {"serve", "replay", "backup", "export"}


def test_each_option_is_a_keyword_of_its_call():
    calls = {"changes": (forewarn.find_changes, forewarn.survey_changes)}
    calls |= {name: (getattr(forewarn.Model, name),) for name in ("predict", "explain")}
    # These say where a result goes and how it is shown. find_changes passes stays on.
    others = {"output", "report", "meds", "stays", *ReadOptions.__annotations__}
    for name in COMMANDS.keys() - {"serve", "replay", "backup", "export", "demo", "convert"}:
        functions = calls.get(name) or (getattr(forewarn, name),)
        keywords = {own for function in functions for own in inspect.signature(function).parameters}
        assert {own.name for own in COMMANDS[name].params} - keywords - others <= {"model"}, name


class Reader:
    """Follows a page in the present folder. A monitor runs on a thread, at a free port."""

    def __init__(self, cli, monkeypatch):
        self.cli, self.monkeypatch = cli, monkeypatch
        self.names, self.servers, self.url, self.done = {}, [], None, 0
        self.printed = ""

    def follow(self, page):
        """Gives the number of commands and blocks that ran."""
        save_files(page)
        for language, code in runnable(page):
            if language == "python":
                exec(code, self.names)
                self.done += 1
            else:
                self.type(code)
        if WHOLE_FILES.match(page):
            assert not [line for line in shown_output(page) if line not in self.printed]
        return self.done

    def type(self, line):
        while prefix := re.match(r"([A-Z_]+)=(\w+) ", line):
            self.monkeypatch.setenv(*prefix.groups())
            line = line[prefix.end() :]
        if assigned := re.match(r"(?:export )?([A-Z_]+)=", line):
            name = assigned[1]
            return self.monkeypatch.setenv(
                name, _output("sh", "-c", f'{line}; printf %s "${name}"')
            )
        match [Template(word).safe_substitute(os.environ) for word in words_of(line)]:
            case ["forewarn", "serve", *arguments]:
                self.serve(*arguments)
            case ["forewarn", "replay", *arguments]:
                assert "Sent" in self.run("replay", *arguments, "--to", self.url)
            case ["forewarn", *arguments]:
                self.run(*arguments)
            case ["head", _, name]:
                self.printed += Path(name).read_text(encoding="utf-8")
            case ["curl", url, *arguments] if shutil.which("curl"):
                assert url.startswith(DEFAULT_URL)
                url = url.replace(DEFAULT_URL, self.url)
                _output("curl", "--fail-with-body", "--noproxy", "*", url, *arguments)

    def run(self, *arguments):
        ran = self.cli(*arguments)
        assert ran.code == 0, f"forewarn {shlex.join(arguments)}\n{ran.err}"
        self.done += 1
        self.printed += ran.out + ran.err
        return ran.out

    def serve(self, *arguments):
        def start(server, sockets):
            thread = Thread(target=run, args=(server, [sockets[0].dup()]), daemon=True)
            self.servers.append((server, thread))
            thread.start()

        run = uvicorn.Server.run
        with self.monkeypatch.context() as patch:
            patch.setattr(uvicorn.Server, "run", start)
            self.url = re.search(
                r"http://[\d.]+:\d+", self.run("serve", *arguments, "--port", "0")
            )[0]

    def stop(self):
        for server, _ in self.servers:
            server.should_exit = True
        for _, thread in self.servers:
            thread.join()


def _output(*command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ran = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PATH": path})
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def demo_folder(ward, ward_model, tmp_path_factory):
    """The files that `forewarn demo` leaves, but with smaller wards that are richer in cases."""
    folder = tmp_path_factory.mktemp("demo")
    for prefix, whole, size in [("", ward, 100), ("new-", simulate_ward(500, seed=2), 40)]:
        cases, others = (whole.labels.filter(label=label)["entity"] for label in (1, 0))
        kept = [*cases[: size * 3 // 10], *others[: size * 7 // 10]]
        for name in ("events", "labels", "outcomes", "stays"):
            table = getattr(whole, name).filter(pl.col("entity").is_in(kept))
            table.write_csv(folder / f"{prefix}{name}.csv")
    simulate_people([*STORIES, "steady", "steady"], seed=1).events.write_csv(folder / "mail.csv")
    simulate_home(seed=1).events.write_csv(folder / "home.csv")
    ward_model.save(folder / "model.json")
    return folder


@pytest.fixture
def reader(cli, demo_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo_folder, tmp_path / "demo"))
    reader = Reader(cli, monkeypatch)
    yield reader
    reader.stop()


@pytest.mark.parametrize(
    "page", [own for own in PAGES if not OTHER_FILES.match(own) and runnable(own)]
)
def test_a_page_runs_in_the_demos_folder(reader, page):
    assert reader.follow(page), "None of its examples was run."


def test_the_data_model(reader):
    table = re.search(r"(^\|.*\n)+", (ROOT / "docs/data.md").read_text(encoding="utf-8"), re.M)[0]
    rows = re.sub(r"^\| | ?\|$|^\|-.*\n", "", table, flags=re.M)
    Path("rows.csv").write_text(re.sub(r" ?\| ?", ",", rows))
    reader.follow("docs/data.md")
    tidy = pl.read_parquet("events.parquet")
    assert tidy["variable"].to_list() == ["age", "heparin", "platelets [K/uL]", "rhythm", "fall"]
    assert forewarn.convert("events.parquet").table.equals(tidy)


def test_reading_data(reader):
    Path("pbcseq.csv").write_text(
        "id,futime,status,trt,age,sex,day,albumin\n1,90,0,1,50,f,0,3.1\n1,90,0,1,50,f,30,2.9\n"
    )
    subject = pl.col("entity").str.strip_prefix("p").cast(pl.Int64).alias("subject_id")
    for prefix, split in [("", "train"), ("new-", "held_out")]:
        events, labels = (
            pl.read_csv(f"{prefix}{name}.csv", try_parse_dates=True)
            for name in ("events", "labels")
        )
        number = pl.col("value").cast(pl.Float32, strict=False)
        events.select(subject, "time", code="variable", numeric_value=number).write_parquet(
            f"meds/data/{split}/0.parquet", mkdir=True
        )
        labels.select(
            subject, prediction_time="time", boolean_value=pl.col("label") == 1
        ).write_parquet(f"task/{split}/0.parquet", mkdir=True)
    reader.follow("docs/reading.md")
    reader.follow("docs/standards.md")
    assert "albumin" in reader.names["converted"].variables["variable"]
    assert pl.read_parquet("predictions.parquet")["predicted_boolean_probability"].count() == 40


def test_databases(reader):
    with closing(sqlite3.connect("ehr.db")) as db, db:
        for file, table, columns in [
            ("events", "observations", ["mrn", "taken", "name", "result"]),
            ("outcomes", "thromboses", ["mrn", "onset"]),
            ("stays", "admissions", ["mrn", "admitted", "discharged"]),
        ]:
            rows = pl.read_csv(f"{file}.csv", infer_schema=False)[:, : len(columns)].rows()
            db.execute(f"create table {table} ({', '.join(columns)})")
            db.executemany(f"insert into {table} values ({', '.join('?' * len(columns))})", rows)
    reader.follow("docs/databases.md")
    from_files = forewarn.label(
        "events.csv", outcomes="outcomes.csv", stays="stays.csv", horizon="2d", every="12h"
    )
    assert pl.read_csv("made.csv", try_parse_dates=True).rows() == from_files.table.rows()


def test_censoring(reader):
    visits = [(n, 100 * n, n % 3, day) for n in range(1, 60) for day in (0, 50)]
    pl.DataFrame(visits, ["id", "futime", "status", "day"], orient="row").with_columns(
        bili=1.5, albumin=3.5, protime=11
    ).write_csv("pbcseq.csv")
    reader.follow("docs/censoring.md")
    assert pl.read_csv("visits.csv")["censoring_weight"].max() > 1


def test_early_warning(reader, ward, capsys):
    ward.events.write_csv("events.csv")  # half of a small ward is too few to learn from
    ward.labels.write_csv("labels.csv")
    reader.follow("docs/risk.md")
    assert "The readings" in capsys.readouterr().out
    assert reader.names["search"].best_score_ > 0.85


def test_the_monitor(reader, ward):
    stays = ward.stays.head(1)  # a replay takes a second for each hour
    events = ward.events.filter(
        pl.col("time").is_between(stays["start"][0], stays["start"][0] + timedelta(minutes=5)),
        entity=stays["entity"][0],
    )
    events.write_csv("events.csv")
    stays.write_csv("stays.csv")
    for page in ("sending", "models", "operating"):
        reader.follow(f"docs/monitor/{page}.md")
    assert Path("copy.db").exists() and len(reader.servers) == 3


def test_a_whole_study(reader):
    shutil.copytree(ROOT / "examples", "examples")
    Path("training_setA").mkdir()
    rng, hours = np.random.default_rng(0), np.arange(1, 9)
    usual = {"HR": 85, "SBP": 120, "Resp": 18, "O2Sat": 95, "FiO2": 0.21}
    for stay in range(240):  # sepsis follows fever or anaemia, and is rarer in one unit
        hgb, fever, medical = rng.uniform(8, 14), rng.random() < 0.3, stay % 2
        septic = rng.random() < (0.9 if fever or hgb < 10 else 0.03) * (0.6 + 0.4 * medical)
        columns = {name: rng.normal(mean, mean / 30, 8).round(2) for name, mean in usual.items()}
        pl.DataFrame({**columns, "Temp": 37 + 2 * fever, "ICULOS": hours}).with_columns(
            Hgb=pl.when(ICULOS=1).then(round(hgb, 1)), Age=17 + stay % 70,
            Gender=stay // 2 % 2, Unit1=medical, SepsisLabel=septic * (hours > 1).astype(int),
        ).write_csv(f"training_setA/p{stay:06}.psv", separator="|")  # fmt: skip
    news = Path("examples/news2.toml")
    news.write_text(news.read_text("utf-8").replace('GCS = "GCS"', "GCS = false"), "utf-8")
    for language, code in examples("docs/tutorial-study.md"):
        if language == "toml":
            Path("study.toml").write_text(code)
        elif code.startswith("sqlite3"):  # whose shell may not be installed
            with closing(sqlite3.connect(":memory:")) as db:
                db.execute("create table tidy (entity, time, variable, value, text)")
                rows = pl.read_csv("rows.csv", infer_schema=False).rows()
                db.executemany("insert into tidy values (?, ?, ?, ?, ?)", rows)
                db.executescript(Path(code.split()[-1]).read_text().replace(".import", "--"))
        else:
            reader.type(code)
    card = Path("card.html").read_text("utf-8")
    for words in ("minus NEWS2 without GCS", "flow of the recalibration", "dropped latest Hgb"):
        assert words in card
    medical, surgical = (forewarn.load(f"{unit}.json").file for unit in ("medical", "surgical"))
    assert [row.text for row in surgical.rows] == [row.text for row in medical.rows]
    assert surgical.prevalence < medical.prevalence


def test_the_physionet_recipe(tmp_path):
    (tmp_path / "set-a").mkdir()
    (tmp_path / "set-a/7.txt").write_text(
        "Time,Parameter,Value\n00:00,RecordID,7\n00:00,Age,54\n00:00,Height,-1\n47:30,HR,80\n"
    )
    (tmp_path / "Outcomes-a.txt").write_text("RecordID,SOFA,In-hospital_death\n7,3,1\n")
    recipe = str(ROOT / "examples/physionet2012.toml")
    read = forewarn.convert(tmp_path, recipe=recipe)
    assert read.table.drop("text").rows() == [("7", None, "Age", 54), ("7", 2850, "HR", 80)]
    labels = read_times(tmp_path, read_events(tmp_path, recipe=recipe), "labels", recipe=recipe)
    assert labels.rows() == [("7", 2880 * TICKS, "1")]


def test_the_mimic_recipe_is_the_one_that_its_tutorial_quotes(tmp_path):
    recipe = ROOT / "examples/mimic.toml"
    (quoted,) = [code for kind, code in examples("docs/tutorial-mimic.md") if kind == "toml"]
    assert quoted in recipe.read_text()
    drawn, stored = "2150-01-01 08:00:00", "2150-01-01 09:00:00"
    for name, content in {
        "labevents": "subject_id,itemid,charttime,storetime,value,valuenum,valueuom\n"
        f"7,50912,{drawn},{stored},___,1.2,mg/dL\n",
        "d_labitems": "itemid,label,fluid\n50912,Creatinine,Blood\n1,Creatinine,Blood\n",
        "prescriptions": "subject_id,starttime,stoptime,drug_type,drug\n"
        f"7,{drawn},{stored},MAIN,Heparin\n7,{drawn},{stored},BASE,Saline\n",
        "patients": "subject_id,gender,anchor_age,dod\n7,F,61,2151-01-01\n",
    }.items():
        (tmp_path / f"{name}.csv.gz").write_bytes(gzip.compress(content.encode()))
    names = forewarn.convert(tmp_path, recipe=str(recipe)).table["variable"]
    assert set(names) == {"creatinine [mg/dL]", "Heparin", "gender", "age"}
