// chdb_server.js DATA CONFIG: the embedded engine behind as much of ClickHouse's HTTP interface as
// the shipper uses. It prints its port, and ends when its standard input does.
const http = require("http");
const { Session } = require("chdb");

const [data, config] = process.argv.slice(2);
const session = new Session(data, { connectionArgs: [`--config-file=${config}`] });

function answer(parameters, body) {
  for (const [name, value] of parameters)
    if (name !== "query" && name !== "wait_end_of_query") session.query(`SET ${name} = ${value}`);
  return session.query(`${parameters.get("query") ?? ""}\n${body}`, "JSONEachRow");
}

const server = http.createServer(async (request, response) => {
  const chunks = [];
  for await (const chunk of request) chunks.push(chunk);
  try {
    response.end(answer(new URL(request.url, "http://unused").searchParams, Buffer.concat(chunks)));
  } catch (error) {
    response.writeHead(500).end(error.message.replace(/^Query failed: /, ""));
  }
});

server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.resume().on("end", () => {
  session.close();
  process.exit();
});
