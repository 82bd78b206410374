//! What a second thread gains, beside the most that this machine's second core can give.

use nearcast_bench::harness::Report;

use crate::page::{self, TARGETS, Target::AtLeast, against};
use crate::{interest, median, nine_rounds};

fn run(threads: usize) -> anyhow::Result<Report> {
    interest::changed(&format!("--threads {threads}"))
}

/// Two scenes at once, in processes of their own, so that they share nothing but the machine.
fn side_by_side() -> anyhow::Result<[Report; 2]> {
    let other = std::thread::spawn(|| run(1));
    let first = run(1);
    let second = other.join().expect("running a program does not panic");
    Ok([first?, second?])
}

pub fn measure() -> anyhow::Result<()> {
    let runs = nine_rounds(|| Ok((run(2)?, run(1)?, side_by_side()?)))?;
    let same = runs.iter().all(|(two, one, _)| one.output_digest == two.output_digest);
    anyhow::ensure!(same, "two threads sent other bytes than one");

    let row = |what: &str, ms: fn(&Report) -> f64| {
        let gain = median(&runs, |(two, one, _)| ms(one) / ms(two));
        let most = median(&runs, |(_, one, apart)| apart.iter().map(|run| ms(one) / ms(run)).sum());
        format!("{} | {most:.2}×", against(what, gain, "×", AtLeast(1.6)))
    };
    let rows = [row("Interest", interest::own), row("The whole tick", |run| run.tick_ms)];
    page::table("threads", &format!("{TARGETS} | two processes"), &rows)
}
