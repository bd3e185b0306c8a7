//! Input, output, logs and screens.

mod editor_shells;
mod fidelity;
mod input;
mod logs;
mod output;
mod pipes;
mod viewers;
