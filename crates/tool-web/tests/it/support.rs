use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use agentry_protocol::{Action, Context, Output};
use agentry_tool_web::{Error, Filter, Grant, Options, Page, Web};
use serde_json::Value;

#[derive(Clone)]
pub(crate) struct Request {
    /// The request line and the headers, whose names are in lower case.
    pub(crate) head: String,
    pub(crate) body: String,
}

impl Request {
    pub(crate) fn path(&self) -> &str {
        self.head.split(' ').nth(1).unwrap()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub(crate) struct Server {
    pub(crate) port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub(crate) fn raw(answer: impl Fn(&Request, TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = Arc::clone(&server.requests);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let request = read_request(&stream);
                requests.lock().unwrap().push(request.clone());
                answer(&request, stream);
            }
        });
        server
    }

    pub(crate) fn new(answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self::raw(move |request, mut stream| drop(stream.write_all(&answer(request))))
    }

    pub(crate) fn always(response: Vec<u8>) -> Self {
        Self::new(move |_| response.clone())
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> Request {
    let (mut reader, mut head, mut body) = (BufReader::new(stream), String::new(), String::new());
    while reader.read_line(&mut head).unwrap() > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    reader.take(length.map_or(0, |n| n.parse().unwrap())).read_to_string(&mut body).unwrap();
    Request { head, body }
}

pub(crate) fn response(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status} -\r\n{headers}\r\nConnection: close\r\n\r\n");
    [head.as_bytes(), body.as_ref()].concat()
}

pub(crate) fn ok(content_type: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    response(200, &format!("Content-Type: {content_type}"), body)
}

pub(crate) fn redirect(location: &str) -> Vec<u8> {
    response(302, &format!("Location: {location}"), "")
}

/// Options that know no search service and no proxy, with time to spare on a loaded machine.
pub(crate) fn options() -> Options {
    Options::default().search([]).proxy(None).timeout(std::time::Duration::from_secs(120))
}

pub(crate) fn grant(hosts: &'static [&str], private_hosts: &'static [&str]) -> Grant {
    let mut grant = Grant::default();
    grant.hosts = Filter::new(|host| hosts.contains(&host));
    grant.private_hosts = Filter::new(|host| private_hosts.contains(&host));
    grant
}

pub(crate) fn context() -> Context {
    let mut context = Context::default();
    context.grant = grant(&[], &["127.0.0.1"]);
    context
}

pub(crate) async fn fetch(options: Options, response: Vec<u8>) -> Result<Page, Error> {
    let server = Server::always(response);
    Web::new(options).fetch_with(&server.url("/docs/page"), &context().grant).await
}

pub(crate) async fn page(html: &str) -> Page {
    fetch(options(), ok("text/html", html)).await.unwrap()
}

pub(crate) async fn prepare(
    web: &Web,
    name: &str,
    arguments: Value,
) -> Result<Box<dyn Action>, String> {
    let tool = web.tools().into_iter().find(|tool| tool.spec().name == name).unwrap();
    tool.prepare(arguments).await.map_err(|error| error.to_string())
}

pub(crate) async fn call(
    web: &Web,
    name: &str,
    arguments: Value,
    context: Context,
) -> Result<Output, String> {
    prepare(web, name, arguments).await?.run(context).await.map_err(|error| error.to_string())
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
