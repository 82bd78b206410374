//! An honest player is never refused and never visibly corrected, however bad its line.

use nearcast_client::Event;
use nearcast_core::scene::Settings;
use nearcast_core::{Cid, DVec2, DVec3};
use nearcast_rig::{Quality, Rig, STEP_MS};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const BAD_LINE: Quality = Quality { round_trip_ms: 200, jitter_ms: 50, stall_ms: 750 };
const HOUR: i64 = 3_600_000;

#[derive(Clone, Copy)]
struct Case {
    clock: (i64, f64),
    turns_per_second: f64,
    server_stalls: bool,
    origin: DVec3,
    steers: bool,
}

const USUAL: Case = Case {
    clock: (0, 1.0),
    turns_per_second: 0.5,
    server_stalls: false,
    origin: DVec3::ZERO,
    steers: false,
};

fn play_an_hour(seed: u64, case: Case) {
    let (random, mut rig) =
        (&mut StdRng::seed_from_u64(seed), Rig::new(Settings::default()).unwrap());
    let [player, observer] =
        [0, 1].map(|index| rig.join(case.origin, BAD_LINE, 2 * seed + index).unwrap());
    rig.players[player].clock = case.clock;
    rig.run(1000);
    let (mut heading, mut shown) = (DVec3::ZERO, case.origin);
    while rig.now.0 < HOUR {
        if random.random_bool(case.turns_per_second * STEP_MS as f64 / 1000.0) {
            // Straight back is the hardest turn for the rules. It stays in the observer's view.
            let home = (case.origin - shown).normalize_or_zero();
            let any = DVec2::from_angle(random.random_range(0.0..6.3)).extend(0.0);
            heading = if shown.distance(case.origin) > 2000.0 {
                home
            } else {
                [-heading, any, DVec3::ZERO][random.random_range(0..3)]
            };
        }
        if case.server_stalls && rig.now.0 % 20_000 == 0 {
            rig.stalled_until = rig.now + 2000;
        }
        let (client, now) = rig.client(player);
        if case.steers {
            client.steer(heading, 3000.0, now)
        } else {
            client.walk(heading * 600.0, now)
        }
        .unwrap();
        let position = client.own(now).unwrap().state.position;
        assert!(
            position.distance(shown) <= 600.0 * (STEP_MS + 3) as f64 / 1000.0,
            "it jumped at {:?}",
            rig.now
        );
        shown = position;
        rig.step();
    }
    let (client, now) = rig.client(player);
    client.walk((case.origin - shown) / 100.0, now).unwrap();
    rig.run(90_000);
    let (client, now) = rig.client(player);
    client.walk(DVec3::ZERO, now).unwrap();
    rig.run(3000);

    assert_eq!(rig.events, []);
    assert!(
        !rig.players[player].events.iter().any(|event| matches!(event, Event::Corrected { .. }))
    );
    let (truth, (client, now)) = (rig.truth(player), rig.client(player));
    assert_eq!((client.own(now).unwrap().state.position, client.queue_len()), (truth, 0));
    let (client, now) = rig.client(observer);
    assert!(client.other(Cid(0), now).unwrap().state.position.distance(truth) < 0.5);
}

#[test]
fn with_latency_jitter_and_stalls() {
    play_an_hour(1, USUAL);
}

#[test]
fn with_a_clock_that_is_hours_off() {
    play_an_hour(2, Case { clock: (-7 * HOUR, 1.0), ..USUAL });
}

#[test]
fn with_a_clock_that_runs_fast_or_slow() {
    play_an_hour(3, Case { clock: (5 * HOUR, 1.001), ..USUAL });
    play_an_hour(4, Case { clock: (0, 0.999), ..USUAL });
}

#[test]
fn turning_ten_times_a_second() {
    play_an_hour(5, Case { turns_per_second: 10.0, ..USUAL });
}

#[test]
fn when_the_server_stalls_for_two_seconds() {
    play_an_hour(6, Case { server_stalls: true, turns_per_second: 3.0, ..USUAL });
}

#[test]
fn speeding_up_turning_and_braking_far_from_the_origin() {
    play_an_hour(
        7,
        Case { steers: true, turns_per_second: 2.0, origin: DVec3::new(1e7, -1e7, 90.0), ..USUAL },
    );
}

#[test]
fn a_straight_walk_costs_one_command_and_never_drifts() {
    let mut rig = Rig::new(Settings::default()).unwrap();
    let [walker, observer] = [0, 1]
        .map(|seed| rig.join(DVec3::new(1e7 + 0.1, 1e7, 90.0), Quality::default(), seed).unwrap());
    rig.run(200);
    for index in [walker, observer] {
        let (client, now) = rig.client(index);
        client.walk(DVec3::new(333.333, -411.111, 0.0), now).unwrap();
    }
    rig.run(200);
    rig.players[observer].events.clear();
    rig.run(HOUR);
    assert_eq!(rig.players[observer].events, []);
    assert_eq!(rig.client(walker).0.sequence(), 1);
    let (scene, (client, now)) =
        (rig.stage.scene().motion(rig.players[walker].slot).to_owned(), rig.client(observer));
    let truth = scene
        .at(nearcast_core::Time(client.server_time(now).unwrap()), &Default::default())
        .position;
    assert!(client.other(Cid(0), now).unwrap().state.position.distance(truth) < 0.5);
}

#[test]
fn a_game_that_moves_its_own_character_sends_only_changes() {
    let mut rig = Rig::new(Settings::default()).unwrap();
    let player = rig.join(DVec3::ZERO, Quality { stall_ms: 0, ..BAD_LINE }, 1).unwrap();
    rig.run(5000);
    // It runs, jumps under gravity, lands and stops, by its own Euler steps.
    let (mut position, mut velocity) = (DVec3::ZERO, DVec3::X * 600.0);
    for frame in 0..400 {
        velocity = match frame {
            100 => velocity.with_z(490.0),
            300 => DVec3::ZERO,
            _ => velocity,
        };
        let gravity =
            if frame == 100 || position.z > 0.0 { DVec3::Z * -980.0 } else { DVec3::ZERO };
        velocity.z = if gravity == DVec3::ZERO { 0.0 } else { velocity.z };
        let (client, now) = rig.client(player);
        client.send_movement(Some(position), velocity, gravity, now).unwrap();
        velocity += gravity * 0.01;
        position = (position + velocity * 0.01).max(DVec3::ZERO);
        rig.step();
    }
    assert!(rig.client(player).0.sequence() <= 8, "{} commands", rig.client(player).0.sequence());
    assert!(rig.events.is_empty() && rig.truth(player).distance(position) <= 2.0);
}
