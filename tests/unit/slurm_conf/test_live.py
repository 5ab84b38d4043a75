import pytest

from ansible_collections.shakedown.cluster.plugins.module_utils._slurm_conf.config import Config
from ansible_collections.shakedown.cluster.plugins.module_utils._slurm_conf.declarations import read_declarations
from ansible_collections.shakedown.cluster.plugins.module_utils._slurm_conf.live import Live, mismatches, shows_all

FILE = """MinJobAge=400
SlurmctldDebug=3
SelectType=select/cons_tres
SchedulerParameters=bf_interval=1
NodeName=e1 CPUs=4 State=EXTERNAL
PartitionName=p Nodes=e1 Default=YES
"""
DECLARED = read_declarations(
    {
        "slurm_config_set": {"MinJobAge": 400, "SlurmctldDebug": 3, "SelectType": "select/cons_tres"},
        "slurm_config_exclude": {"schedulerparameters": ["whole_hetjob"]},
        "slurm_config_nodes": {"e1": {"CPUs": 4, "State": "EXTERNAL"}},
        "slurm_config_partitions": {"p": {}},
    }
)
SHOWN = {
    "minjobage": "400 sec",
    "slurmctlddebug": "info",
    "selecttype": "select/cons_tres",
    "schedulerparameters": "bf_interval=1",
    "State": "IDLE+EXTERNAL",
    "CPUTot": "4",
    "Nodes": "e1",
    "Default": "YES",
}


def found(**changed):
    shown = {**SHOWN, **changed}
    return mismatches(Config.from_text(FILE), DECLARED, Live(shown, {"e1": shown}, {"p": shown}))


def test_slurms_own_spelling_is_no_mismatch():
    assert found() == {}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("minjobage", "300 sec"),
        ("selecttype", "select/linear"),
        ("schedulerparameters", "bf_interval=1,whole_hetjob"),
        ("schedulerparameters", "bf_interval=30"),
        ("State", "IDLE"),
        ("CPUTot", "32"),
        ("Nodes", "(null)"),
    ],
)
def test_what_the_controller_did_not_take_is_named(key, value):
    [message] = found(**{key: value}).values()
    assert value in message


def test_only_what_is_shown_word_for_word_is_beyond_doubt():
    config, declared = Config.from_text("MailProg=/b\n"), read_declarations({"slurm_config_set": {"MailProg": "/b"}})
    assert shows_all(config, declared, Live({"mailprog": "/b"}, {}, {}))
    assert not shows_all(config, declared, Live({"mailprog": "/a"}, {}, {}))
