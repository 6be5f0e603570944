//! Everything that depends on the operating system, behind an interface that does not.
//!
//! Only Unix is supported. A port to another system starts here, because a test keeps Unix-only
//! APIs out of every other module.

mod file_system;
pub mod process_table;
mod processes;
mod socket;
mod system;

pub use file_system::{
    FileStatus, append_to_private_file, create_private_file, create_private_folder,
    create_private_folders, is_executable, is_open_to_others, lock_folder, make_private_executable,
    open_without_following, path_from_bytes,
};
pub use processes::{
    StopSignals, catch_interrupts, kill_group, replace_this_process, start_in_own_group,
    terminate_group,
};
pub use socket::{LocalListener, LocalStream, is_in_private_folder, usable_socket_path};
pub use system::{
    ALLOCATOR_VARIABLES, BROWSER_OPENER, REPORTS_WRITES_TO_OPEN_FILES, has_local_screen, host_name,
    user_id,
};
