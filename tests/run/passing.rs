//! What passes through unchanged: bytes, input, signals, the exit status and the terminal.

use std::{
    fs::{self, File},
    io::{Read, Write},
    process::Stdio,
};

use rustix::{
    process::Signal,
    pty::{self, OpenptFlags},
    termios::{self, Winsize},
};

use super::{Folder, IDLE, Running};

#[test]
fn every_byte_of_the_input_reaches_both_outputs() {
    let folder = Folder::new().program("copy", "tee kept; cat kept >&2");
    let mut random = fastrand::Rng::with_seed(1);
    let mut bytes = b"\x1f\x8b\x08 like gzip\r\n\x1b[31m\0".to_vec();
    bytes.extend((0..3 << 20).map(|_| random.u8(..)));
    let mut vdiag = Running::of(folder.command("-- copy").stdin(Stdio::piped()));
    vdiag.0.stdin.take().unwrap().write_all(&bytes).unwrap();
    assert_eq!(vdiag.status(), 0);
    for name in ["out", "err"] {
        assert!(fs::read(folder.path(name)).unwrap() == bytes, "{name} differs");
    }
    assert_eq!(folder.read("termination-log"), "");
}

#[test]
fn outputs_that_share_a_file_keep_their_order() {
    let folder = Folder::new().program("both", "for n in $(seq 500); do echo o$n; echo e$n >&2; done");
    let file = File::create(folder.path("both.log")).unwrap();
    assert_eq!(Running::of(folder.command("both").stdout(file.try_clone().unwrap()).stderr(file)).status(), 0);
    let expected = (1..=500).map(|n| format!("o{n}\ne{n}\n")).collect::<Vec<_>>().concat();
    assert_eq!(folder.read("both.log"), expected);
}

#[test]
fn arguments_are_the_programs_even_if_vdiag_has_such_flags() {
    let folder = Folder::new().program("show", r#"printf '[%s]' "$@""#);
    assert_eq!(folder.run("show --fix -v '' 'a $b' --format json"), 0);
    assert_eq!(folder.read("out"), "[--fix][-v][][a $b][--format][json]");
}

#[test]
fn the_status_is_the_one_that_a_shell_gives() {
    let folder = Folder::new();
    fs::write(folder.path("data"), "").unwrap();
    for (words, status) in [
        ("true", 0),
        ("sh -c 'exit 42'", 42),
        ("sh -c 'kill -TERM $$'", 143),
        ("sh -c 'kill -KILL $$'", 137),
        ("./data", 126),
        ("no-such-program", 127),
    ] {
        assert_eq!(folder.run(&format!("-- {words}")), status, "{words}");
    }
    folder.assert_has("termination-log", &["cannot start `no-such-program`"]);
}

#[test]
fn the_status_survives_a_parent_that_ignores_sigchld() {
    let folder = Folder::new();
    let inner = format!("{} run --termination-log none sh -c 'exit 42'", super::VDIAG);
    assert_eq!(folder.run(&format!("env --ignore-signal=CHLD {inner}")), 42);
}

#[test]
fn a_signal_arrives_once_whether_vdiag_or_its_group_gets_it() {
    let traps = "for s in HUP INT USR1 USR2; do trap \"echo $s\" $s; done; trap 'exit 7' TERM";
    let folder = Folder::new().program("listen", &format!("{traps}; echo up; {IDLE}"));
    let (mut vdiag, mut heard) = (folder.start("listen"), "up".to_owned());
    for (signal, name, is_for_group) in [
        (Signal::HUP, "HUP", false),
        (Signal::INT, "INT", true),
        (Signal::USR1, "USR1", false),
        (Signal::USR2, "USR2", true),
        (Signal::INT, "INT", false),
    ] {
        folder.wait_for("out", &heard);
        if is_for_group {
            vdiag.signal_group(signal);
        } else {
            vdiag.signal(signal);
        }
        heard.extend([" ", name]);
    }
    folder.wait_for("out", &heard);
    vdiag.signal(Signal::TERM);
    assert_eq!(vdiag.status(), 7);
    assert_eq!(folder.words("out"), heard);
}

#[test]
fn the_program_has_the_signal_mask_and_files_that_it_would_have_alone() {
    let folder = Folder::new();
    for words in ["grep -E ^Sig(Blk|Ign) /proc/self/status", "ls /proc/self/fd"] {
        let mut split = words.split(' ');
        let alone = std::process::Command::new(split.next().unwrap()).args(split).output().unwrap();
        assert_eq!(folder.run(&format!("-- {words}")), 0);
        assert_eq!(folder.read("out").as_bytes(), alone.stdout, "{}", folder.read("out"));
    }
}

#[test]
fn a_reader_that_leaves_gives_the_program_its_sigpipe() {
    let folder = Folder::new();
    let mut vdiag = Running::of(folder.command("yes").stdout(Stdio::piped()));
    vdiag.0.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert_eq!(vdiag.status(), 141);
}

#[test]
fn a_terminal_stays_a_terminal_of_its_size_with_its_progress_bars_and_colour() {
    let script = r"[ -t 1 ] && [ -t 2 ] && stty size <&1
        trap 'stty size <&2 | grep 90 && exit' WINCH; printf '\033[32m1%%\r50%%'";
    let folder = Folder::new().program("bar", &format!("{script}; {IDLE}"));
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&master).unwrap();
    let slave =
        pty::ioctl_tiocgptpeer(&master, OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    let mut master = File::from(master);
    let size = |ws_col| Winsize { ws_row: 30, ws_col, ws_xpixel: 0, ws_ypixel: 0 };
    termios::tcsetwinsize(&master, size(123)).unwrap();
    let mut vdiag = Running::of(folder.command("bar").stdout(slave.try_clone().unwrap()).stderr(slave));
    let expect = |master: &mut File, text: &str| {
        let mut seen = vec![0; text.len()];
        master.read_exact(&mut seen).unwrap();
        assert_eq!(String::from_utf8_lossy(&seen), text);
    };
    expect(&mut master, "30 123\r\n\x1b[32m1%\r50%");
    termios::tcsetwinsize(&master, size(90)).unwrap();
    vdiag.signal(Signal::WINCH);
    expect(&mut master, "30 90\r\n");
    assert_eq!(vdiag.status(), 0);
}

#[test]
fn a_daemon_neither_holds_vdiag_up_nor_dies_of_its_leaving() {
    let daemon = "(for n in $(seq 1200); do [ -e go ] && break; sleep 0.05; done; echo late; echo alive >after) &";
    let folder = Folder::new().program("starter", daemon);
    assert_eq!(folder.run("starter"), 0);
    assert_eq!(folder.read("after"), "");
    File::create(folder.path("go")).unwrap();
    folder.wait_for("after", "alive");
    folder.wait_for("out", "late");
}

#[test]
fn broken_rules_and_a_full_disk_do_not_stop_the_program() {
    let folder = Folder::new().program("work", "seq 100000; echo done >result");
    let full = File::options().write(true).open("/dev/full").unwrap();
    assert_eq!(Running::of(folder.command("--rules missing -- work").stdout(full)).status(), 0);
    assert_eq!(folder.read("result"), "done\n");
    folder.assert_has("err", &["going on without it"]);
}
