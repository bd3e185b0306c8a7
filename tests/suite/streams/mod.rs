//! Input, output, logs and screens.

mod fidelity;
mod input;
mod logs;
mod output;
mod pipes;
mod viewers;
