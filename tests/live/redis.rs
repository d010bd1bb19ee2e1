//! The cases of `stores`, on a Redis server of each test's own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use crate::stores;
use crate::support::*;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// `port_flag` is the one that takes its port.
fn start(port_flag: &str, more: &[&str]) -> (Server, String) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let arguments = ["--bind", "127.0.0.1", port_flag, &port, "--save", "", "--requirepass", "hunter2"];
    let started = Command::new("redis-server").args(arguments).args(more).stdout(Stdio::piped()).spawn();
    let mut server = Server(started.expect("install redis-server"));
    let mut log = BufReader::new(server.0.stdout.as_mut().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains("Ready to accept connections")));
    (server, port)
}

fn with_redis(test: fn(&str)) {
    let (_server, port) = start("--port", &[]);
    test(&format!("redis://:hunter2@127.0.0.1:{port}"));
}

/// Passes connections on to Redis, and cuts the one that carries packet number `cut`, before or after Redis has it.
fn cutting_relay(port: &str, cut: usize, is_delivered: bool) -> (String, Arc<AtomicUsize>) {
    let (listener, packets) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (address, redis, seen) = (listener.local_addr().unwrap(), format!("127.0.0.1:{port}"), packets.clone());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (mut server, mut packet) = (TcpStream::connect(&redis).unwrap(), [0; 1 << 16]);
            let (mut replies, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut replies, &mut back));
            while let Ok(size @ 1..) = client.read(&mut packet) {
                let is_cut = seen.fetch_add(1, SeqCst) == cut;
                if is_cut {
                    client.shutdown(Shutdown::Both).unwrap();
                }
                if !is_cut || is_delivered {
                    server.write_all(&packet[..size]).unwrap();
                }
            }
        }
    });
    (format!("redis://:hunter2@{address}"), packets)
}

#[test]
#[ignore = "needs redis-server"]
fn a_connection_that_is_cut_at_any_point_loses_no_write_and_doubles_none() {
    let ((_server, port), sandbox, mut words) = (start("--port", &[]), Sandbox::with(stores::NOTES), Vec::new());
    for is_delivered in [false, true] {
        // The first packet is the greeting, and a server that will not take that is down.
        for cut in 1.. {
            let ((store, packets), word) = (cutting_relay(&port, cut, is_delivered), format!("w{}", words.len()));
            sandbox.run(&format!("run p.toml --memory {store} --input word={word}")).exits(0);
            words.push(word);
            if packets.load(SeqCst) <= cut {
                break;
            }
        }
    }
    let kept = stores::note(&sandbox, &format!("redis://:hunter2@127.0.0.1:{port}"));
    assert!(words.len() >= 10);
    assert_eq!(kept, json!({"note": format!("none+{}", words.join("+")), "all": words}));
}

#[test]
#[ignore = "needs redis-server"]
fn a_write_goes_through_after_the_server_has_closed_an_idle_connection() {
    let ((_server, port), sandbox) = (start("--port", &["--timeout", "1"]), Sandbox::with(stores::NOTES));
    sandbox.server.answer_with(|_| {
        std::thread::sleep(std::time::Duration::from_secs(4));
        Reply::text("late")
    });
    let store = format!("redis://:hunter2@127.0.0.1:{port}");
    sandbox.report(&format!("--memory {store}"), 0);
    assert_eq!(stores::note(&sandbox, &store), json!({"note": "late", "all": ["x"]}));
}

#[test]
#[ignore = "needs redis-server and openssl"]
fn rediss_is_tls_with_a_certificate_that_is_checked() {
    let mut sandbox = Sandbox::with(stores::NOTES);
    let [key, certificate] = ["key.pem", "certificate.pem"].map(|name| sandbox.path(name).display().to_string());
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 \
        -addext basicConstraints=critical,CA:false";
    let made = Command::new("openssl").args(request.split(' ')).args(["-keyout", &key, "-out", &certificate]).output();
    assert!(made.unwrap().status.success());
    let tls = ["--port", "0", "--tls-cert-file", &certificate, "--tls-key-file", &key, "--tls-auth-clients", "no"];
    let (_server, port) = start("--tls-port", &tls);
    let store = format!("rediss://:hunter2@127.0.0.1:{port}");
    sandbox.run(&format!("run p.toml --memory {store}")).exits(2).reports("SSL_CERT_FILE");
    sandbox.set("SSL_CERT_FILE", &certificate);
    sandbox.report(&format!("--memory {store}"), 0);
    assert_eq!(stores::note(&sandbox, &store), json!({"note": "none+x", "all": ["x"]}));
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
