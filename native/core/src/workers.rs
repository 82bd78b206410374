//! The threads that share a tick.

use rayon::prelude::*;

/// Runs the tasks of one phase, on the calling thread or on a scene's own pool.
pub struct Workers(Option<rayon::ThreadPool>);

impl Workers {
    pub fn new(threads: usize) -> Result<Workers, crate::Error> {
        let pool = (threads > 1).then(|| {
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .thread_name(|index| format!("nearcast-{index}"))
                .build()
        });
        pool.transpose().map(Workers).map_err(|_| crate::Error::TooLarge)
    }

    /// How many pieces to cut a phase into, so that a thread that finishes early finds more.
    pub fn pieces(&self) -> usize {
        self.0.as_ref().map_or(1, |pool| pool.current_num_threads() * 8)
    }

    /// The length of each of [`Workers::pieces`] pieces of `len` things.
    pub fn piece_len(&self, len: usize) -> usize {
        len.div_ceil(self.pieces()).max(1)
    }

    /// Runs `phases` on the pool, which spares each phase inside a hand-over between threads.
    pub fn enter<R: Send>(&self, phases: impl FnOnce() -> R + Send) -> R {
        match &self.0 {
            None => phases(),
            Some(pool) => pool.install(phases),
        }
    }

    pub fn each<T: Send>(&self, tasks: impl Iterator<Item = T>, work: impl Fn(T) + Sync + Send) {
        match &self.0 {
            None => tasks.for_each(work),
            Some(pool) => {
                let tasks: Vec<T> = tasks.collect();
                pool.install(|| tasks.into_par_iter().with_max_len(1).for_each(work));
            }
        }
    }
}
