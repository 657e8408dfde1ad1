//! Python's instances as values.

use std::slice::from_ref;

use dmf_core::Value::{self, Bool, Int};

use crate::script::*;

const CLASSES: &str = "
import dataclasses, datetime, typing
@dataclasses.dataclass
class Engine:
    power: int
class Car:
    def __init__(self, x):
        self.x, self._log, self.engine, self.driver = x, [], Engine(5), None
        self.me = self
    def move(self, by):
        self.x += by
        self._log.append(by)
        return self
    def stop(self): self.x = 0
    @property
    def far(self): return self.x > 2
    @classmethod
    def parked(cls): return cls(0)
class Point(typing.NamedTuple):
    x: int
    def right(self): return Point(self.x + 1)
class Tags:
    __slots__ = ['names', 'cars']
    def __init__(self):
        self.names, self.cars = set('abcdefgh'), {Car(n) for n in range(8)}
def is_whole(cars): return cars[0].me is cars[0]
def day(): return datetime.date(2005, 10, 1)
def chain(n):
    link = None
    for _ in range(n): link = Engine(link)
    return link
def stuck(): return Engine(open(os.devnull))";

#[test]
fn a_method_works_on_a_copy() {
    let rig = Rig::python(CLASSES);
    let car = rig.call("Car", &[Int(1)]);
    let moved = rig.call(".move()", &[car.clone(), Int(2)]);
    assert_eq!(
        moved.to_string(),
        "Car{x: 3, _log: [2], engine: Engine{power: 5}, driver: null, me: Car{…}}"
    );
    assert_eq!(rig.call(".move()", &[car.clone(), Int(2)]), moved);
    assert_eq!(rig.call(".stop()", from_ref(&car)), Value::Null);
    assert_eq!(rig.call("is_whole", &[array([moved])]), Bool(true));
    assert_says(&rig.cause(".fly()", &[car]), &["no attribute 'fly'"]);
    assert_says(&rig.cause(".move()", &[Value::Null]), &["needs an object", "return its object"]);
    assert_eq!(rig.show(".right()", &[rig.call("Point", &[Int(1)])]), "[2]");
    assert_eq!(rig.show(".isoformat()", &[rig.call("day", &[])]), "\"2005-10-01\"");
    assert_eq!(rig.show("day", &[]), "2005-10-01");
}

#[test]
fn plain_fields_come_with_the_object_and_the_rest_on_demand() {
    let rig = Rig::python(CLASSES);
    let car = rig.call("Car.parked", &[]);
    assert_eq!(
        ["x", "engine", "driver"].map(|name| field(&car, name)),
        [Some("0".into()), None, Some("null".into())]
    );
    assert_eq!(rig.call(".engine", from_ref(&car)), rig.call("Engine", &[Int(5)]));
    assert_eq!(rig.call(".far", from_ref(&car)), Bool(false));
    assert_says(&rig.cause(".move", &[car]), &["is a method"]);
}

#[test]
fn every_host_gives_an_object_the_same_state() {
    let [one, other] = [(); 2].map(|()| Rig::python(CLASSES).call("Tags", &[]));
    assert_eq!(one, other);
    assert_eq!(one.to_string(), other.to_string());
    let Value::Object(object) = one else { panic!("not an object") };
    assert_eq!(&*object.home, "python");
}

#[test]
fn what_cannot_be_copied_is_an_error() {
    let rig = Rig::python(CLASSES);
    assert_says(&rig.show("chain", &[Int(500)]), &["Engine{power: Engine{", "Engine{…}"]);
    assert_says(
        &rig.cause("chain", &[Int(20_000)]),
        &["Engine that cannot be copied", "recursion"],
    );
    assert_says(&rig.cause("stuck", &[]), &["Engine that cannot be copied", "TextIOWrapper"]);
}
