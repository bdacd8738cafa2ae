import random

from kuntur_bus.ads import Advertiser, Mirror, Pace
from kuntur_bus.feeds import Follower
from kuntur_classad import ClassAd, Expr
from kuntur_proto.ads import AdChange, Position
from kuntur_proto.subjects import Principal, Role, escape, unescape

NODE = Principal(Role.STARTD, "node")


def advertiser_of(ads):
    advertiser = Advertiser("boot", Pace(30, 100), lambda n: ads[n].copy() if n in ads else None)
    for name in ads:
        advertiser.touch(name)
    return advertiser


def test_an_ad_goes_whole_once_and_then_as_its_changes():
    ads = {"slot": ClassAd({"Cpus": 4, "Flag": 1, "Old": "x", "Start": Expr("true")})}
    advertiser = advertiser_of(ads)
    assert advertiser.take_update(0).changes == (AdChange("slot", ads["slot"]),)
    ads["slot"].update(Cpus=3, Flag=True)
    del ads["slot"]["Old"]
    advertiser.touch("slot", urgent=True)
    expected = AdChange("slot", ClassAd({"Cpus": 3, "Flag": True}), ("Old",))
    assert advertiser.take_update(0).changes == (expected,)
    assert advertiser.take_update(1) is None


def test_ads_expire_with_their_silent_sender():
    mirror = Mirror()
    mirror.apply(NODE, advertiser_of({"slot": ClassAd({"Cpus": 1})}).take_update(0), 0)
    assert mirror.expire(99) == []
    assert [(change.name, change.gone) for change in mirror.expire(100)] == [("slot", True)]


def test_a_sender_expires_by_its_latest_lifetime_whether_longer_or_shorter():
    follower, other = Follower(), Principal(Role.STARTD, "other")
    for number, lifetimes in enumerate(((10, 100), (100, 10))):
        for sender, lifetime_s in zip((NODE, other), lifetimes, strict=True):
            follower.accept(sender, Position("boot", number, whole=True), lifetime_s, number)
    expired = [follower.expire(now) for now in (10, 11, 100, 101, 200)]
    assert expired == [[], [other], [], [NODE], []]


def test_a_sender_with_a_gap_is_asked_at_once_and_then_at_intervals():
    follower, other = Follower(), Principal(Role.STARTD, "other")
    follower.accept(NODE, Position("boot", 5), 100, 0)
    assert follower.to_ask(0) == [NODE]
    for sender in (NODE, other):
        follower.accept(sender, Position("boot", 6), 100, 1)
    assert [follower.to_ask(now) for now in (1, 1.5, 2, 3)] == [[other], [], [NODE], [other]]


def test_a_mirror_catches_up_whatever_was_lost_repeated_or_reordered():
    for seed in range(50):
        chance, ads, mirror, flying = random.Random(seed), {}, Mirror(), []
        advertiser = advertiser_of(ads)
        for now in range(100):
            if now < 50:
                name = chance.choice("abc")
                ads[name] = ClassAd({chance.choice("XYZ"): now})
                if chance.random() < 0.3:
                    del ads[name]
                advertiser.touch(name)
            if update := advertiser.take_update(now):
                flying += [update] * (chance.randrange(3) if now < 50 else 1)
            chance.shuffle(flying)
            while flying and (now >= 50 or chance.random() < 0.7):
                mirror.apply(NODE, flying.pop(), now)
            advertiser.feed.whole_wanted |= bool(mirror.follower.to_ask(now))
        assert mirror.ads[NODE] == ads, seed


def test_any_name_is_one_plain_token():
    for name in ("a.b", "*", ">", "a b\r\nPUB x", "@all", "%2E", "ñandú", "../x", "\udcff"):
        token = escape(name)
        assert token.replace("%", "").replace("-", "").isalnum()
        assert token.isascii()
        assert unescape(token) == name


def test_only_a_schedd_speaks_for_submitters_and_only_under_its_own_name():
    claimed = {"Name": "x", "MyType": "Machine", "ScheddName": "other"}
    ads = {"ann@x submitter": ClassAd(claimed), "ann@x": ClassAd(claimed)}
    schedd, mirror = Principal(Role.SCHEDD, "queue"), Mirror()
    (taken,) = mirror.apply(schedd, advertiser_of(ads).take_update(0), 0)
    assert dict(taken.ad) == {"Name": "ann@x", "MyType": "Submitter", "ScheddName": "queue"}
    posing = {"slot1@node": ClassAd({"MyType": "Submitter"})}
    (taken,) = mirror.apply(NODE, advertiser_of(posing).take_update(0), 0)
    assert taken.ad["MyType"] == "Machine"
    as_anothers = {"queue": ClassAd({"MyType": "Submitter", "ScheddName": "other"})}
    (taken,) = Mirror().apply(schedd, advertiser_of(as_anothers).take_update(0), 0)
    assert taken.ad["MyType"] == "Scheduler"
