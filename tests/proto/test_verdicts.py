from kuntur_classad import Expr, Place, parse_ads
from kuntur_proto.jobs import Failed, Resources
from kuntur_proto.slots import consumption, minus, shortage
from kuntur_proto.verdicts import VERDICTS, Rule, Verdict, verdicts_on
from kuntur_proto.wire import decode, encode
from kuntur_schedd.attributes import on_verdict

SLOT, JOB = parse_ads("""
    [ PartitionableSlot = true; MachineResources = "Cpus Memory Disk Swap GPUs"; GPUs = 1;
      Cpus = 4; Memory = 100; Disk = 50; TooBig = DiskUsage > Disk ]
    [ RequestCpus = 1; RequestMemory = 10; RequestDisk = 1; RequestGPUs = 2; DiskUsage = 60 ]
""")


def test_a_verdict_has_the_values_behind_each_name_and_survives_storage():
    verdict = Rule("PREEMPT", Expr("toobig"), Place("site.conf", 3)).verdict("hold", SLOT, JOB, 0)
    values = (("TooBig", "true"), ("Disk", "50"), ("TARGET.DiskUsage", "60"))
    assert verdict == Verdict("hold", "PREEMPT", "toobig", "site.conf:3", values)
    assert decode(encode(Failed("", 21, 0, verdict)), Failed).verdict == verdict
    job = JOB.copy()
    for at in range(15):
        job[VERDICTS] = on_verdict(job, verdict, at)[VERDICTS]
    assert [kept.integer("When") for kept in verdicts_on(job)] == list(range(5, 15))
    assert Verdict.from_ad(verdicts_on(job)[0]) == verdict


def test_custom_resources_are_counted_like_the_others():
    takes = consumption(JOB, SLOT, 0)
    assert takes == Resources(1, 10, 1, (("GPUs", 2),))
    assert "GPUs rounds up to 2, and 1" in shortage(Resources(4, 100, 50, (("GPUs", 1),)), takes)
    assert minus(takes, takes) == Resources()
