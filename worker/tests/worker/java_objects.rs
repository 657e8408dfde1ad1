//! Java's objects as values.

use std::slice::from_ref;

use dmf_core::Language::Java;
use dmf_core::Value::{self, Bool, Int};
use dmf_core::codec;

use crate::script::*;

const CLASSES: &str = r#"
enum Gear { LOW, HIGH }
abstract class Vehicle { private int x; Vehicle move(int by) { x += by; return this; } }
public class Car extends Vehicle {
    private final List<Integer> log = new ArrayList<>();
    Gear gear = Gear.LOW;
    class Engine { double power = 1.5; Car owner = Car.this; }
    final Engine engine = new Engine();
    String driver;
    Car(int x) { super.move(x); }
    Car move(int by) { log.add(by); super.move(by); return this; }
    Car shift(Gear to) { gear = to; return this; }
    void print() { System.out.print(log); }
    static Car parked() { return new Car(0); }
}
class Node implements java.io.Serializable { long id; Node next; }
class Fleet {
    Set<Car> cars = new HashSet<>();
    Map<String, Random> dice = new HashMap<>(Map.of("a", new Random(1)));
    Fleet() { for (int n = 0; n < 8; n++) cars.add(new Car(n)); }
    Fleet same() { return this; }
}
class Sorter { Comparator<String> order = (a, b) -> 0; }
boolean isWhole(Car[] cars) { return cars[0].engine.owner == cars[0]; }
Node chain(int n) { Node head = null; while (n-- > 0) { Node node = new Node(); node.next = head; head = node; } return head; }
int length(Node node) { return node == null ? 0 : 1 + length(node.next); }
Object day() { return java.time.LocalDate.of(2005, 10, 1); }"#;

fn rig() -> Rig {
    Rig::of(Java, CLASSES, &[])
}

#[test]
fn a_method_works_on_a_copy_of_all_that_the_object_holds() {
    let rig = rig();
    let car = rig.call("Car", &[Int(1)]);
    let moved = rig.call(".move()", &[car.clone(), Int(2)]);
    let shown =
        "Car{x: 3, log: [2], gear: LOW, engine: Engine{power: 1.5, owner: Car{…}}, driver: null}";
    assert_eq!(moved.to_string(), shown);
    assert_eq!(rig.call(".move()", &[car.clone(), Int(2)]), moved);
    let printed = rig.compute(".print()", from_ref(&moved));
    assert_eq!((returned(&printed), &*printed.printed), (Bool(true), "[2]"));
    assert_eq!(rig.call("isWhole", &[array([moved])]), Bool(true));
    assert_says(&rig.show(".shift()", &[car.clone(), "HIGH".into()]), &["gear: HIGH"]);
    assert_eq!(rig.call("length", &[rig.call("chain", &[Int(20_000)])]), Int(20_000));
    assert_eq!(rig.show(".plusDays()", &[rig.call("day", &[]), Int(1)]), "2005-10-02");

    assert_eq!(["x", "engine"].map(|name| field(&car, name)), [Some("1".into()), None]);
    let engine = rig.call(".engine", &[rig.call("Car.parked", &[])]);
    assert_eq!(field(&engine, "power").unwrap(), "1.5");
    let received: Value = codec::decode(&codec::encode(&car)).unwrap();
    assert_eq!((received.to_string(), &received), (car.to_string(), &car));
}

#[test]
fn misuse_is_an_error_that_names_the_class() {
    let rig = rig();
    let car = rig.call("Car", &[Int(1)]);
    assert_eq!(rig.cause(".fly()", from_ref(&car)), "Car has no method fly");
    assert_eq!(rig.cause(".wings", from_ref(&car)), "Car has no field wings");
    assert_says(&rig.cause("length", from_ref(&car)), &["class Car cannot be passed as Node"]);
    assert_says(&rig.cause("Vehicle", &[]), &["Vehicle is abstract"]);
    assert_says(&rig.cause("Sorter", &[]), &["Sorter that cannot be copied", "a lambda"]);

    let python = Rig::python("class Thing: pass");
    assert_says(&python.cause("Thing", &[car]), &["a Java object cannot be passed to Python"]);
    assert_says(&rig.cause("length", &[python.call("Thing", &[])]), &["a Python object cannot"]);
}

#[test]
fn every_host_gives_an_object_the_same_state() {
    let (one, other) = (rig(), rig());
    // Addresses, and so the order of a HashSet, depend on what a JVM has done before.
    other.call("Fleet", &[]);
    let fleet = one.call("Fleet", &[]);
    assert_eq!(other.call("Fleet", &[]), fleet);
    assert_eq!(one.call(".same()", from_ref(&fleet)), other.call(".same()", &[fleet]));
}
