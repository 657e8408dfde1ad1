//! Values that are large, and too large.

use super::rig::fleet_on;
use crate::brokers::on_every_transport;

fn values_of_forty_megabytes_travel_both_ways(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let _workers = [fleet.worker(), fleet.worker()];
    let run = fleet.run("is_blob(blob(#.i, 40000000), #.i, 40000000)", "--over i=0..1");
    run.finish().prints("0\ttrue\n1\ttrue\n");
    fleet.ran(0..2, &[]);
}

fn a_value_past_a_limit_is_refused_with_the_limit(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let _worker = fleet.worker();
    fleet.run("blob(0, 270000000)", "").finish().ends(1, &["256 MiB"]);
    fleet.run("nested(300)", "").finish().ends(1, &["nested", "256"]);
    fleet.ran([0], &[]);
}

on_every_transport!(
    values_of_forty_megabytes_travel_both_ways,
    a_value_past_a_limit_is_refused_with_the_limit,
);
