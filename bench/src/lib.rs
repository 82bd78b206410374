//! The standard crowds, run through the functions that the NIF calls and through the baselines.

pub mod baselines;
pub mod harness;
pub mod workload;
