//! The three shapes of a call: one reply, pages, and a stream.

/// Makes a call: `call!(client, Repeat, terminals.list(request))`. The request is built anew for each attempt.
#[macro_export]
macro_rules! call {
    ($client:expr, $retry:ident, $service:ident . $method:ident ($request:expr)) => {
        $client
            .call($crate::Retry::$retry, |connection| {
                let request = $request;
                async move { connection.$service().$method(request).await }
            })
            .await
    };
}

/// Calls a paged list to its end. The request is made from `page`, and the replies come in order.
#[macro_export]
macro_rules! pages {
    ($client:expr, $service:ident . $method:ident (|$page:ident| $request:expr)) => {{
        let (mut replies, mut next) = (Vec::new(), Some(String::new()));
        while let Some(token) = next {
            let reply = $crate::call!(
                $client,
                Repeat,
                $service.$method({
                    let $page = Some(termd_proto::v1::Page { size: 0, token: token.clone() });
                    $request
                })
            )?;
            next = reply.next_page_token.clone();
            replies.push(reply);
        }
        replies
    }};
}

/// Reads a streaming call to its end:
/// `stream!(client, Retry::AwaitDaemon, terminals.read_log(request), |request, piece| …)`.
/// It is opened again if the daemon goes away, so the closure moves the request past each message.
#[macro_export]
macro_rules! stream {
    ($client:expr, $retry:expr, $service:ident . $method:ident ($request:expr), $each:expr) => {
        $client
            .stream(
                $retry,
                $request,
                |connection, request| async move { connection.$service().$method(request).await },
                $each,
            )
            .await
    };
}
