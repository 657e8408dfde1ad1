//! Java's values print the same in every run.

use dmf_core::Language::Java;

use crate::script::*;

const SOURCE: &str = r#"
Map<String, Integer> row() { return Map.of("e", 5, "Aa", 1, "BB", 2, "d", 4, "c", 3); }
enum Colour { RED, GREEN, BLUE }
class Holder { Object all; Object none; }
Holder hold(Object all) { Holder holder = new Holder(); holder.all = all; return holder; }
Object views() {
    return List.of(Collections.unmodifiableMap(row()), row().keySet(),
        Collections.unmodifiableCollection(row().values()), Set.of(10, 9, 8), Set.of(Colour.values()), Map.of(2, 0, 1, 0));
}
Object held(boolean forwards) {
    return hold(forwards ? List.of(Set.of("Aa", "BB", "c"), Map.of("Aa", 1, "BB", 2))
        : List.of(Set.of("c", "BB", "Aa"), Map.of("BB", 2, "Aa", 1)));
}
String show(Holder holder) { return "" + ((Map<?, ?>) ((List<?>) holder.all).get(1)).get("BB"); }
String looped() {
    Set<String> seen = new TreeSet<>();
    for (int n = 0; n < 300_000; n++) seen.add(String.join("", row().keySet()) + Set.of(1, 2) + Set.of(1, 2, 3, 4, 5));
    return seen.size() + " " + seen;
}
Object data() {
    java.time.ZonedDateTime noon = java.time.ZonedDateTime.parse("2024-01-02T12:00:01+01:00[Europe/Paris]");
    return List.of(noon.toLocalDate(), Date.from(noon.toInstant()), GregorianCalendar.from(noon),
        java.sql.Timestamp.valueOf("2024-01-02 03:04:05.5"), new BigDecimal("1E+3"), new BigDecimal("1.10E-7"));
}
Object nothing() { return null; }
void effect() {}"#;

#[test]
fn immutable_sets_and_maps_come_sorted() {
    let rig = Rig::of(Java, SOURCE, &[]);
    let row = "{Aa: 1, BB: 2, c: 3, d: 4, e: 5}";
    assert_eq!(rig.show("row", &[]), row);
    let views = r#"["Aa", "BB", "c", "d", "e"], [1, 2, 3, 4, 5], [8, 9, 10], [BLUE, GREEN, RED], {1=0, 2=0}"#;
    assert_eq!(rig.show("views", &[]), format!("[{row}, {views}]"));
    let [held, reversed] =
        [true, false].map(|order| rig.call("held", &[dmf_core::Value::Bool(order)]));
    assert_eq!(held.to_string(), r#"Holder{all: [["Aa", "BB", "c"], {Aa: 1, BB: 2}], none: null}"#);
    assert_eq!(held, reversed);
    assert_eq!(rig.call("show", &[held]), "2".into());
}

#[test]
fn the_users_own_loops_have_one_order() {
    let orders = [(); 4].map(|()| text(Rig::of(Java, SOURCE, &[]).call("looped", &[])));
    assert!(
        orders.iter().all(|order| *order == orders[0] && order.starts_with("1 ")),
        "{orders:?}"
    );
}

#[test]
fn dates_and_decimals_print_as_data_and_null_stays_null() {
    let rig = Rig::of(Java, SOURCE, &[]);
    let dates =
        "2024-01-02, 2024-01-02T11:00:01Z, 2024-01-02T12:00:01+01:00, 2024-01-02T03:04:05.5";
    assert_eq!(rig.show("data", &[]), format!("[{dates}, 1000, 0.000000110]"));
    assert_eq!(rig.show("effect", &[]), "true");
    assert_eq!(array([rig.call("nothing", &[])]).to_string(), "[null]");
}
