"""Against a real PostgreSQL. `make test-postgres` runs these, and the usual suite does not."""

import os
import shutil
import subprocess
import traceback
from datetime import UTC, date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest

from forewarn import DataError
from forewarn.events import read_events, read_times
from forewarn.events.formats.database import connected

PASSWORD = "p@ss/w:rd#%41"
TABLES = """
create table vitals (mrn numeric(20), taken timestamptz, name text, result numeric);
insert into vitals values (12345678901234567890, '2024-03-01 12:00Z', 'HR', 1.234);
create sequence counter;
create schema cdm;
create table cdm.person (person_id bigint, year_of_birth int);
create table cdm.concept (concept_id int, concept_name text, concept_code text);
create table cdm.death (person_id bigint, death_date date);
create view cdm."MEASUREMENT" as select 7 person_id, n measurement_concept_id,
    timestamp '2024-03-01 12:00' measurement_datetime, 4.5 value_as_number
    from generate_series(1, 2500) n;
insert into cdm.person values (7, 1960);
insert into cdm.concept select n, 'Test', n from generate_series(1, 9000) n;
insert into cdm.death values (7, '2024-03-02');
"""


@pytest.fixture(scope="module")
def url():
    user = "nobody" if os.getuid() == 0 else None  # the server refuses to run as root

    def run(program, *arguments):
        command = [Path(os.environ["POSTGRES"], program), "-D", f"{folder}/data", *arguments]
        subprocess.run(command, check=True, user=user, cwd=folder)

    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "me", "-A", "scram-sha-256", "--pwfile", "password", "--no-sync")
        options = f"-k {folder} -c listen_addresses= -c timezone=Europe/Paris"
        run("pg_ctl", "start", "-l", f"{folder}/log", "-o", options)
        try:
            with psycopg.connect(
                host=folder, user="me", password=PASSWORD, dbname="postgres"
            ) as db:
                db.execute(TABLES)
            patch.setenv("EHR_PASSWORD", PASSWORD)
            yield "postgres://me:${EHR_PASSWORD}@/postgres?host=" + folder
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def test_a_recipe_keeps_identifiers_decimals_and_offsets(url, saved):
    query = "select mrn entity, taken::timestamptz as time, name variable, result as value"
    query += " from vitals where name like 'H%'"
    events = read_events(saved(f'database = "{url}"\n[[events]]\nquery = "{query}"', "r.toml"))
    noon = datetime(2024, 3, 1, 12, tzinfo=UTC)
    assert events.to_frame().rows() == [("12345678901234567890", noon, "HR", 1.234, None, 60)]


def test_omop_needs_no_recipe(url):
    with pytest.raises(DataError, match="no OMOP tables. It has: vitals.*schema=NAME"):
        read_events(url)
    events = read_events(url + "&schema=cdm")
    assert set(events.variables) == {"birth year", *(f"Test ({n})" for n in range(1, 2501))}
    deaths = read_times(url + "&schema=cdm", events, "outcomes")
    assert events.restore(deaths["time"]).dt.date().to_list() == [date(2024, 3, 2)]


def test_the_server_refuses_a_write_that_hides_in_a_select(url):
    with connected(url, Path()) as database, pytest.raises(DataError, match="read-only"):
        database.query("select nextval('counter')", "The query")


def test_rows_come_through_a_cursor_on_the_server(url):
    query = "select (select count(*) from pg_cursors) n from generate_series(1, 120000)"
    with connected(url, Path()) as database:
        assert database.query(query, "The query").frame["n"].to_list() == [1] * 120_000


def test_a_wrong_password_is_not_shown(url, caplog):
    caplog.set_level("DEBUG")
    wrong = url.replace("${EHR_PASSWORD}", "hunter2")
    with pytest.raises(DataError, match="password authentication failed") as caught:
        read_events(wrong)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value)) + caplog.text
