"""What `fit`, `revise` and `recalibrate` share: run a learner, set the alarm, make the file."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from forewarn.api.cohorts import Study
from forewarn.api.frames import Parameters
from forewarn.api.model import Model
from forewarn.api.options import AlarmOptions
from forewarn.api.sampling import Sample, sample_of
from forewarn.base.clock import in_ticks
from forewarn.base.progress import warnings_given
from forewarn.events import Events
from forewarn.events.shards import Sharded
from forewarn.risk.alarms import Budget, set_alarm
from forewarn.risk.assembly import model_file
from forewarn.risk.compatibility import check_readings
from forewarn.risk.learner import Learner
from forewarn.risk.provenance import dates_of, versions
from forewarn.risk.stored import ModelFile


class Training(NamedTuple):
    learner: Learner
    study: Study
    budget: Budget
    fields: dict[str, Any]  # of the model's file
    original: ModelFile | None = None  # that is being revised or recalibrated


def keeping_warnings(call: Callable[Parameters, Model]) -> Callable[Parameters, Model]:
    @wraps(call)
    def keeping(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Model:
        with warnings_given() as warnings:
            model = call(*arguments, **keywords)
        model.warnings = warnings
        return model

    return keeping


def budget_of(options: AlarmOptions, events: Events) -> Budget:
    silence = options["silence"]
    ticks = None if silence is None else events.clock.duration(silence, "`silence=`")
    return Budget(options["alarm_rate"], options["sensitivity"], ticks)


def train(training: Training, shards: Sharded, max_events: int, seed: int) -> Model:
    if sample := sample_of(shards, training.study, max_events, seed):
        shards = shards.of(sample.entities)
        training = training._replace(study=training.study.of(sample.entities, sample.cases))
    held = training.study.hold_out
    made = {"seed": seed, "versions": versions(), "hold_out": held and held.text}
    training = training._replace(fields=training.fields | made)
    return Model(shards.fold(partial(_learn, training, sample), "Learning"))


def _learn(training: Training, sample: Sample | None, events: Events) -> ModelFile:
    learner, study, budget, fields, original = training
    (everyone, truth), task = study.cohort(events), study.labelling.task
    if original:  # its cuts mean nothing in another unit
        check_readings(original, events, everyone.records)
    # Sums depend on how BLAS splits them among threads.
    with threadpool_limits(1, "blas"):
        if sample is None:
            cohort = study.check(everyone)
            learned = learner.learn(cohort)
        else:
            fair = sample.is_fair(truth.table["entity"])
            cohort, used = study.check(everyone.take(fair), sampled=True), fair | everyone.labels
            learned = sample.prior_corrected(learner.learn(everyone.take(used)), fair[used])
    alarm = None
    if learned.scorecard.weights.any():
        ahead = in_ticks(task.horizon) if task else None
        held_out = cohort.take(learned.held_out)
        risks = learned.scorecard.risks(cohort.records, held_out.instances)
        alarm = set_alarm(held_out, learned.held_out_risks, risks, budget, ahead)
        # A revision's rows may have been chosen on these very entities.
        alarm = alarm.model_copy(update={"held_out": original is None})
    purpose = "training"
    if revisions := fields.get("revisions"):
        latest = revisions[-1].model_copy(update={"entities": len(cohort.firsts)})
        fields = fields | {"revisions": [*revisions[:-1], latest]}
        purpose = "revision" if latest.command == "revise" else "recalibration"
    flow = sample.flow(truth.flow) if sample else truth.flow
    return model_file(
        learned.scorecard, cohort, study.labelling.classes, events, original,
        alarm=alarm, task=task, stays=study.stays is not None, where=study.labelling.where,
        dates=dates_of(events, cohort.instances.now),
        flows={**(original.flows if original else {}), purpose: flow}, **fields, **learned.fields,
    )  # fmt: skip
