use nearcast_core::{Bounds, DVec3, Motion, State, Time, World, steer};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const CAP: f64 = 600.0;

fn from_origin(velocity: DVec3, acceleration: DVec3) -> Motion {
    Motion::new(Time(0), State { position: DVec3::ZERO, velocity, acceleration }, CAP)
}

fn at(motion: &Motion, ms: i64) -> State {
    motion.at(Time(ms), &World::default())
}

#[test]
fn speeding_up_ends_at_the_cap() {
    let state = at(&from_origin(DVec3::ZERO, DVec3::X * 1200.0), 1500);
    assert_eq!((state.position.x, state.velocity.x, state.acceleration.x), (750.0, CAP, 0.0));
}

#[test]
fn braking_stops_and_does_not_reverse() {
    let motion = from_origin(DVec3::X * CAP, DVec3::X * -1200.0);
    assert_eq!(at(&motion, 60_000), State { position: DVec3::X * 150.0, ..State::default() });
    assert!(
        motion.rests_from(Time(500), &World::default())
            && !motion.rests_from(Time(499), &World::default())
    );
}

#[test]
fn a_turn_ends_on_the_new_heading() {
    let (old, new) = (DVec3::X * CAP, DVec3::Y * CAP);
    let motion = from_origin(old, steer(old, new, 2000.0));
    assert!(at(&motion, 1000).velocity.distance(new) < 1e-3);
    assert!((0..1000).all(|ms| at(&motion, ms).velocity.length() <= CAP + 1e-6));
}

#[test]
fn a_jump_comes_down_and_lands_on_the_floor() {
    let motion = from_origin(DVec3::new(CAP, 0.0, 490.0), DVec3::Z * -980.0);
    assert_eq!(at(&motion, 500).position, DVec3::new(300.0, 0.0, 122.5));
    let world = World {
        bounds: Bounds::new(DVec3::new(-1e6, -1e6, 0.0), DVec3::splat(1e6)).unwrap(),
        ..World::default()
    };
    let landed = motion.at(Time(3000), &world);
    assert_eq!((landed.position, landed.velocity), (DVec3::X * 1800.0, DVec3::X * CAP));
}

#[test]
fn a_fall_ends_at_the_vertical_limit() {
    assert!(
        (at(&from_origin(DVec3::ZERO, DVec3::Z * -980.0), 60_000).velocity.z + 4000.0).abs() < 1e-9
    );
}

/// The oracle takes tiny steps, and stops pushing when the next would pass the cap.
#[test]
fn the_closed_form_equals_stepping_at_any_rate() {
    let random = &mut StdRng::seed_from_u64(1);
    for _ in 0..200 {
        let mut flat = |most: f64| {
            DVec3::new(random.random_range(-most..most), random.random_range(-most..most), 0.0)
        };
        let motion = from_origin(flat(420.0), flat(3000.0));
        if motion.velocity.angle_between(-motion.acceleration) < 0.05 {
            continue;
        }
        let (mut position, mut velocity, step) = (DVec3::ZERO, motion.velocity, 1e-4);
        for _ in 0..20_000 {
            let pushed = velocity + motion.acceleration * step;
            velocity = if pushed.length() <= CAP { pushed } else { velocity };
            position += velocity * step;
        }
        assert!(position.distance(at(&motion, 2000).position) < 1.5, "{motion:?}");
        for tick_ms in [8, 50, 250] {
            let restart = |piece: Motion, ms| Motion::new(Time(ms), at(&piece, ms), CAP);
            let chained = (1..=2000 / tick_ms).map(|tick| tick * tick_ms).fold(motion, restart);
            assert!(
                chained.position.distance(at(&motion, 2000).position) < 0.01,
                "{motion:?} at {tick_ms} ms"
            );
        }
    }
}
