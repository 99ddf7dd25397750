//! Listening ports and network interfaces, from `/proc`. No socket is opened.

use std::{
    collections::HashMap,
    fs,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use itertools::Itertools;

use super::shown;
use crate::deploy::{Holder, Listener};

const LISTENING: &str = "0A";

fn rows(table: &str) -> Vec<String> {
    let text = fs::read_to_string(format!("/proc/self/net/{table}")).unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}

/// The address, port and inode of a socket that listens.
fn socket(row: &str) -> Option<(IpAddr, u16, u64)> {
    let [_, local, _, LISTENING, _, _, _, _, _, inode, ..] = *row.split_whitespace().collect::<Vec<_>>() else {
        return None;
    };
    let (address, port) = local.split_once(':')?;
    // Each 32 bits are printed as a number in the machine's byte order.
    let word = |at: usize| Some(u32::from_str_radix(address.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..address.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let address = match <[u8; 4]>::try_from(bytes.as_slice()) {
        Ok(bytes) => Ipv4Addr::from(bytes).into(),
        Err(_) => Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    Some((address, u16::from_str_radix(port, 16).ok()?, inode.parse().ok()?))
}

/// The first process that has each socket open, among those that this user may inspect.
fn owners() -> HashMap<u64, u32> {
    let mut owners = HashMap::new();
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = process.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        for file in fs::read_dir(process.path().join("fd")).into_iter().flatten().flatten() {
            let target = fs::read_link(file.path()).unwrap_or_default();
            let inode = target.to_str().and_then(|name| name.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok());
            inode.inspect(|&inode| _ = owners.entry(inode).or_insert(pid));
        }
    }
    owners
}

pub fn listeners() -> Vec<Listener> {
    let sockets: Vec<_> = [rows("tcp"), rows("tcp6")].concat().iter().filter_map(|row| socket(row)).collect();
    let owners = if sockets.is_empty() { HashMap::new() } else { owners() };
    // Only the program's name is read: its arguments may hold secrets.
    let holder = |&pid: &u32| {
        Some(Holder { pid, program: shown(&fs::read_to_string(format!("/proc/{pid}/comm")).ok()?), gib: None })
    };
    let listener = |(address, port, inode): (IpAddr, u16, u64)| Listener {
        address: address.to_string(),
        port,
        holder: owners.get(&inode).and_then(holder),
    };
    sockets.into_iter().sorted_by_key(|&(address, port, _)| (port, address)).map(listener).collect()
}

/// All interfaces, and the one of the default route.
pub fn interfaces() -> (Vec<String>, Option<String>) {
    let all = rows("dev").iter().filter_map(|row| Some(shown(row.split_once(':')?.0))).collect();
    let default = |row: &String| match *row.split_whitespace().collect::<Vec<_>>() {
        [name, "00000000", _, _, _, _, metric, "00000000", ..] => Some((metric.parse::<u64>().ok()?, shown(name))),
        _ => None,
    };
    (all, rows("route").iter().filter_map(default).min().map(|(_, name)| name))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn a_port_of_this_process_is_found_with_its_holder() {
        let own = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = own.local_addr().unwrap().port();
        let found = super::listeners().into_iter().find(|listener| listener.port == port).unwrap();
        assert_eq!((found.address.as_str(), found.holder.unwrap().pid), ("127.0.0.1", std::process::id()));
        assert!(super::interfaces().0.contains(&"lo".to_owned()));
    }
}
