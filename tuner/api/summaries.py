"""Reads what a study's summary needs besides its record."""

from tuner.files import FilePath
from tuner.records import StudyRecord, Trial
from tuner.report.trade_offs import TradeOffs, find_trade_offs
from tuner.study.store import open_store


def load_trials(record: StudyRecord, storage: FilePath | None) -> list[Trial]:
    """The trials that the record counts. A study that is running may have more by now."""
    with open_store(storage) as store:
        return store.trials(record.study)[: record.distinct]


def load_trade_offs(record: StudyRecord, storage: FilePath | None) -> TradeOffs:
    return find_trade_offs(record, load_trials(record, storage))
