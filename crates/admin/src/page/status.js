// Names and reasons come from the network. They enter the page only through `element`, as text.

const INTERVAL_MS = 2000;
const HISTORY = 60;
const LABELS = {
  post_quantum_chain: "post-quantum chain",
  post_quantum_zone: "post-quantum zone",
  post_quantum: "post-quantum",
  classical: "classical",
  insecure: "not validated",
  exempt: "validation is off",
  bogus: "bogus",
  unchecked: "not checked",
  failed: "failed here",
};

const byId = (id) => document.getElementById(id);
const fieldsOf = (id) => new URLSearchParams(new FormData(byId(id))).toString();
const count = (number) => Math.round(number).toLocaleString();
const percent = (part, whole) => (whole ? `${Math.round((100 * (part ?? 0)) / whole)}%` : "–");
const quiet = (text) => element("p", "quiet", text);
const tag = (kind) => element("span", `tag ${kind}`, LABELS[kind] ?? "");

function element(name, className, ...children) {
  const node = Object.assign(document.createElement(name), { className });
  node.append(...children);
  return node;
}

// Leaves equal content alone, so that a selection or the focus survives a refresh.
function fill(id, nodes, whenEmpty) {
  const next = element("div", "", ...(nodes.length ? nodes : [quiet(whenEmpty)]));
  if (next.innerHTML !== byId(id).innerHTML) byId(id).replaceChildren(...next.childNodes);
}

async function api(path, options) {
  // Built on the origin, since a page opened with a password in its URL may not fetch relative ones.
  const response = await fetch(new URL(`api/${path}`, location.origin + location.pathname), options);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function bars(rows) {
  const most = Math.max(...rows.map((row) => row.value)) || 1;
  return rows.flatMap(({ label, kind, value, text }) => {
    const bar = element("div", `bar ${kind}`);
    bar.style.width = `${(100 * value) / most}%`;
    return [element("span", "", label), element("div", "", bar), element("span", "", text)];
  });
}

const rates = [];
let previous;

function showRate(queries) {
  const now = performance.now();
  if (previous && queries >= previous.queries) {
    rates.push((1000 * (queries - previous.queries)) / (now - previous.now));
    rates.splice(0, rates.length - HISTORY);
    const [rate, most] = [rates.at(-1), Math.max(...rates, 1)];
    byId("rate").textContent = rate < 10 ? rate.toFixed(1) : count(rate);
    const points = rates.map((value, index) => `${index / (rates.length - 1 || 1)},${1 - value / most}`);
    byId("history").setAttribute("points", points.join(" "));
  }
  previous = { queries, now };
}

function showStatus(status) {
  const { queries, by_source: sources, by_security: security } = status;
  const down = Object.entries(status.upstreams_up).filter(([, up]) => !up);
  const texts = {
    about: `${status.version}, since ${new Date(1000 * status.started).toLocaleString()}, ${count(status.memory_bytes / 2 ** 20)} MiB`,
    problem: down.map(([upstream]) => `${upstream} is down.`).join(" "),
    hits: percent(sources.cache, sources.cache + sources.upstream),
    total: `${count(queries)} queries in all`,
    channel: percent(status.post_quantum_queries, queries),
    failed: percent(status.by_status.SERVFAIL, queries),
    bogus: `${count(security.bogus)} bogus`,
  };
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
  showRate(queries);
  showBlocking(status);

  const answers = Object.values(security).reduce((sum, value) => sum + value, 0);
  const grade = (kind) => ({ label: LABELS[kind], kind, value: security[kind], text: percent(security[kind], answers) });
  fill("security", answers ? bars(Object.keys(LABELS).filter((kind) => kind in security).map(grade)) : [], "No answers yet.");
  for (const id of ["dnssec_algorithms", "tls_groups", "tls_signatures"]) {
    const rows = status[id].map((cost) => {
      const value = (1e6 * cost.cpu_seconds) / cost.count;
      const label = cost.name === "none" ? "none (resumed)" : cost.name;
      return { label, kind: cost.post_quantum ? "post_quantum" : "classical", value, text: `${count(value)} µs` };
    });
    fill(id, bars(rows.sort((a, b) => a.value - b.value)), "None yet.");
  }
}

let isPaused = false;

function showBlocking({ paused_seconds: pause, lists, by_source: sources, queries }) {
  isPaused = pause > 0;
  byId("toggle").textContent = isPaused ? "Resume" : "Pause";
  byId("blocking").textContent = isPaused ? `Paused for ${count(pause)} s.` : `${percent(sources.blocked, queries)} of queries were blocked.`;
  const line = ({ name, rules, skipped, error }) =>
    element("p", error ? "bad quiet" : "quiet", `${name}: ${count(rules)} rules, ${count(skipped)} lines skipped${error ? `; ${error}` : ""}`);
  fill("lists", lists.map(line), "No list is configured.");
}

function showBlocked(names) {
  const row = (entry) => element("div", "", traceLink(entry.name, "A"), element("span", "quiet", `${count(entry.count)} × ${entry.reason}`));
  fill("blocked", names.map(row), "Nothing yet.");
}

function showClients(clients) {
  const head = ["Client", "Queries", "Channel", "Answers"].map((text) => element("span", "quiet", text));
  const row = ({ client, queries, post_quantum_channel: channel, post_quantum_answers: answers }) =>
    [client, count(queries), percent(channel, queries), percent(answers, queries)].map((text) => element("span", "", text));
  fill("clients", clients.length ? [...head, ...clients.flatMap(row)] : [], "None yet, or their addresses are hidden.");
}

function traceLink(name, type) {
  const link = Object.assign(element("a", "", `${name} ${type}`), { href: "#lookup" });
  link.addEventListener("click", () => {
    Object.entries({ name, type }).forEach(([field, value]) => (byId("lookup").elements[field].value = value));
    trace();
  });
  return link;
}

function queryRow(query) {
  const tone = ["NOERROR", "NXDOMAIN"].includes(query.status) ? "" : "bad";
  const source = query.source === "upstream" ? `${query.waited_ms.toFixed(1)} ms` : query.source;
  return element(
    "div", "query",
    element("span", "quiet", new Date(query.time).toLocaleTimeString()),
    traceLink(query.name, query.type),
    element("span", "quiet", query.client ?? ""),
    element("span", tone, query.status),
    tag(query.security),
    element("span", "quiet", `${query.transport}, ${source}`),
    query.reason ? element("span", `reason ${tone || "quiet"}`, query.reason) : "",
  );
}

async function refreshQueries() {
  const asked = fieldsOf("filter");
  const queries = await api(`queries?${asked}`);
  if (asked === fieldsOf("filter")) fill("queries", queries.map(queryRow), "No such queries.");
}

function zoneItem(zone) {
  const voucher = zone.is_anchor ? "the trust anchor" : "the parent's DS";
  const key = (key) => `Key ${key.tag}: ${key.algorithm}, ${count(key.bytes)} bytes${key.is_vouched_for ? `, matches ${voucher}` : ""}`;
  const query = (query) =>
    `${query.question} at ${query.server} over ${query.transport}: ${query.outcome} (${count(query.bytes)} bytes, ${query.time_ms.toFixed(1)} ms)`;
  const summary = element("summary", "quiet", `${zone.queries.length} ${zone.queries.length === 1 ? "query" : "queries"}`);
  return element(
    "li", zone.standing,
    element("p", "", element("strong", "", zone.name === "." ? "the root" : zone.name), " ", tag(zone.standing)),
    ...[...zone.keys.map(key), ...zone.unmatched_ds.map((number) => `No key matches ${voucher}, ${number}`)].map(quiet),
    zone.queries.length ? element("details", "", summary, ...zone.queries.map(query).map(quiet)) : "",
  );
}

function traceNodes(trace) {
  const weakest = trace.weakest_link ? ` Weakest link: ${trace.weakest_link}` : "";
  return [
    element("p", trace.status === "SERVFAIL" ? "bad" : "", element("strong", "", `${trace.question}: ${trace.status}`)),
    element("p", "", trace.summary + weakest),
    element("pre", "", trace.answer.map((line) => line.replace(/ +/g, " ")).join("\n")),
    element("ol", "chain", ...trace.zones.map(zoneItem)),
  ];
}

let latestTrace;

async function trace() {
  const asked = (latestTrace = fieldsOf("lookup"));
  fill("trace", [], "Asking…");
  const nodes = await api(`trace?${asked}`, { method: "POST" }).then(traceNodes, (error) => [element("p", "bad", error.message)]);
  if (asked === latestTrace) fill("trace", nodes);
}

function showProblem(error) {
  byId("problem").textContent = `No contact with the resolver: ${error.message}`;
}

async function refresh() {
  if (!document.hidden) {
    const parts = [api("status").then(showStatus), api("clients").then(showClients), api("blocked").then(showBlocked), refreshQueries()];
    await Promise.all(parts).catch(showProblem);
  }
  setTimeout(refresh, INTERVAL_MS);
}

byId("lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  trace();
});
byId("pause").addEventListener("submit", (event) => {
  event.preventDefault();
  const request = api(`pause?${isPaused ? "time=0" : fieldsOf("pause")}`, { method: "POST" });
  request.then(() => api("status")).then(showBlocking, showProblem);
});
byId("filter").addEventListener("submit", (event) => event.preventDefault());
byId("filter").addEventListener("input", () => refreshQueries().catch(showProblem));
refresh();
