//! The cases of `stores`, on a Redis server of each test's own.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use crate::stores;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn with_redis(test: fn(&str)) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let arguments = ["--bind", "127.0.0.1", "--port", &port, "--save", "", "--requirepass", "hunter2"];
    let mut server = Server(
        Command::new("redis-server").args(arguments).stdout(Stdio::piped()).spawn().expect("install redis-server"),
    );
    let mut log = BufReader::new(server.0.stdout.as_mut().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains("Ready to accept connections")));
    test(&format!("redis://:hunter2@127.0.0.1:{port}"));
}

#[test]
#[ignore = "needs redis-server"]
fn a_later_run_reads_it_and_only_a_first_branch_writes() {
    with_redis(stores::a_later_run_reads_it_and_only_a_first_branch_writes);
}

#[test]
#[ignore = "needs redis-server"]
fn a_write_over_somebody_elses_is_held_and_never_lost() {
    with_redis(stores::a_write_over_somebody_elses_is_held_and_never_lost);
}

#[test]
#[ignore = "needs redis-server"]
fn of_several_processes_exactly_one_wins_each_task() {
    with_redis(stores::of_several_processes_exactly_one_wins_each_task);
}

#[test]
#[ignore = "needs redis-server"]
fn an_approval_overwrites_only_what_the_person_was_shown() {
    with_redis(stores::an_approval_overwrites_only_what_the_person_was_shown);
}

#[test]
#[ignore = "needs redis-server"]
fn a_run_goes_on_only_with_its_own_database() {
    with_redis(|store| stores::a_run_goes_on_only_with_its_own_store(store, &format!("{store}/1")));
}
