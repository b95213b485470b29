// What does the page show for the state in the address bar? Documents only ever become text nodes.

const $ = (selector) => document.querySelector(selector);
const form = $("#search");
const state = () => new URLSearchParams(location.search);
const SIDES = ["global", "local"];
const SLIDERS = ["k1", "b"];
const OWN_KEYS = ["compare", "explain", "stats", "allow_partial"]; // Not passed on to /search.
const RESULT_KEYS = ["k", "show", "group_by", "search_after", "profile"]; // /explain takes none.
const TREE = [
  ["├─ idf", "idf"], ["│  ├─ N", "N"], ["│  └─ df", "df"], ["└─ tf factor", "tf_factor"],
  ["   ├─ tf", "tf"], ["   ├─ dl", "dl"], ["   ├─ avgdl", "avgdl"], ["   ├─ k1", "k1"],
  ["   └─ b", "b"],
];
const FIELD_KEYS = ["weight", "tf", "dl", "avgdl", "b"]; // Under BM25F, each field has its own.
const HEALTH_MILLISECONDS = 5000;
let searching = new AbortController();

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child != null));
  return made;
}

function table(headers, rows) {
  const row = ([label, ...cells]) =>
    element("tr", "", element("th", "", label), ...cells.map((cell) => element("td", "", cell)));
  const head = element("tr", "", ...headers.map((text) => element("th", "", text)));
  return element("table", "", element("thead", "", head), element("tbody", "", ...rows.map(row)));
}

const number = (value, digits = 4) => value?.toLocaleString("en", { maximumFractionDigits: digits });

function shardLabel(shard) {
  const label = element("span", "shard", `shard ${shard}`);
  label.style.setProperty("--hue", (210 + shard * 137.5) % 360);
  return label;
}

async function call(path, parameters = {}, signal = undefined) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`${path}?${new URLSearchParams(parameters)}`, { headers, signal });
  if (response.status === 401) {
    $("#unlock").hidden = false;
    throw new Error(token ? "That is not this service's API token." : "Enter the API token.");
  }
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

function showError(error) {
  if (error?.name === "AbortError") return;
  $("#error").hidden = !error;
  $("#error").textContent = error?.message ?? "";
}

function parametersWithout(...keys) {
  return Object.fromEntries([...state()].filter(([key]) => !keys.includes(key)));
}

function remember(changes, method = "replaceState") {
  const next = state();
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) next.delete(key);
    else next.set(key, value);
  }
  history[method](null, "", `?${next}`);
}

function explanationTable({ by_stats: byStats, shard }) {
  const sides = SIDES.map((side) => byStats[side]);
  const rows = [["score = sum of terms", ...sides.map((side) => number(side.score))]];
  sides[0].terms.forEach((term, at, all) => {
    const terms = sides.map((side) => side.terms[at]);
    const values = (pick) => terms.map((each) => number(pick(each)));
    const [twig, stem] = at === all.length - 1 ? ["└─", "  "] : ["├─", "│ "];
    const factors = [term.share, term.query_weight].filter((factor) => factor !== 1);
    const formula = [...factors.map((factor) => number(factor)), "idf", "tf factor"].join(" × ");
    const label = `${twig} ${term.term} ${term.tf ? `= ${formula}` : "(no match)"}`;
    rows.push([label, ...values((each) => each.score)]);
    if (!term.tf) return;
    for (const [label, key] of TREE) {
      if (term.fields.length && FIELD_KEYS.includes(key)) continue;
      rows.push([`${stem} ${label}`, ...values((each) => each[key])]);
    }
    term.fields.forEach(({ field }, place) => {
      for (const key of FIELD_KEYS) {
        const isLast = place === term.fields.length - 1 && key === FIELD_KEYS.at(-1);
        const label = `${stem}    ${isLast ? "└─" : "├─"} ${key} of ${field}`;
        rows.push([label, ...values((each) => each.fields[place][key])]);
      }
    });
  });
  const made = table(["", "global", `shard ${shard}`], rows);
  rows.forEach(([, a, b], at) => made.tBodies[0].rows[at].classList.toggle("differs", a !== b));
  return made;
}

async function toggleExplanation(details, side, id) {
  const key = `${side}:${id}`;
  if (!details.isConnected) return;
  if (!details.open) {
    if (state().get("explain") === key) remember({ explain: null });
    return;
  }
  remember({ explain: key });
  if (details.querySelector(".explanation")) return;
  const parameters = parametersWithout(...OWN_KEYS, ...RESULT_KEYS);
  const box = details.appendChild(element("div", "explanation scroll", "Explaining…"));
  try {
    box.replaceChildren(explanationTable(await call("explain", { ...parameters, id, stats: side })));
  } catch (error) {
    box.replaceChildren(error.message);
  }
}

function move(hit, side, others) {
  const other = others.find(({ id }) => id === hit.id);
  if (!other) {
    return side === "local"
      ? element("span", "move up", "▲ only with local statistics")
      : element("span", "move down", "▼ lost with local statistics");
  }
  const gain = other.rank - hit.rank;
  if (side === "global" || !gain) return null;
  const text = `${gain > 0 ? "▲ up" : "▼ down"} ${Math.abs(gain)} from rank ${other.rank}`;
  return element("span", `move ${gain > 0 ? "up" : "down"}`, text);
}

function hitItem(hit, side, others) {
  const marked = (pieces) => pieces.map(({ text, match }) => (match ? element("mark", "", text) : text));
  const { title, name, ...texts } = hit.snippets;
  const heading = title ?? name;
  const bodies = [title && name, ...Object.values(texts)].filter(Boolean);
  const facts = element(
    "span", "facts", shardLabel(hit.shard), element("span", "score", hit.score.toFixed(4)),
    heading && element("span", "id", `id ${hit.id}`), others && move(hit, side, others),
  );
  const details = element("details", "", element(
    "summary", "", element("span", "rank", hit.rank),
    element("span", "title", ...(heading ? marked(heading) : [hit.id])),
    ...bodies.map((pieces) => element("span", "snippet", ...marked(pieces))), facts,
  ));
  details.addEventListener("toggle", () => toggleExplanation(details, side, hit.id));
  details.open = state().get("explain") === `${side}:${hit.id}`;
  const item = element("li", "", details);
  item.dataset.id = hit.id;
  return item;
}

function summaryOf(global, local) {
  if (!global.length) return "No hits.";
  const hint = "Select a hit to see how its score is made.";
  if (!local) return hint;
  const kept = local.filter((hit) => global.some(({ id }) => id === hit.id)).length;
  const moved = local.filter((hit, at) => hit.id !== global[at]?.id).length;
  return `Local statistics keep ${kept} of the top ${global.length} and change ${moved} rank(s). ${hint}`;
}

async function showRankings() {
  searching.abort();
  const { signal } = (searching = new AbortController());
  const sides = !state().get("q") ? [] : form.compare.checked ? SIDES : ["global"];
  const parameters = { ...parametersWithout(...OWN_KEYS), snippets: true };
  let rankings = [];
  try {
    const search = async (stats) => (await call("search", { ...parameters, stats }, signal)).hits;
    rankings = await Promise.all(sides.map(search));
    if (sides.length) showError(null);
  } catch (error) {
    showError(error);
  }
  if (signal.aborted) return;
  SIDES.forEach((side, at) => {
    const items = (rankings[at] ?? []).map((hit) => hitItem(hit, side, rankings[1 - at]));
    $(`#${side}`).hidden = !items.length;
    $(`#${side} ol`).replaceChildren(...items);
  });
  $("#summary").textContent = rankings.length ? summaryOf(...rankings) : "";
}

async function showShards() {
  const query = state().get("q") ?? "";
  // Each may fail alone: health matters most when a shard gives no statistics.
  const [stats, status] = await Promise.allSettled([call("stats", { terms: query }), call("status")]);
  if (query !== (state().get("q") ?? "")) return;
  const [all, replicas] = [stats.value, status.value?.replicas ?? []];
  const terms = Object.keys(all?.df ?? {});
  const figures = (part) =>
    [part?.N, part?.avgdl, part?.segments, ...terms.map((term) => part.df[term])]
      .map((value) => number(value, 1));
  const health = (shard) => element("span", "", ...replicas
    .filter((replica) => replica.shard === shard)
    .map(({ health, node, pid }) =>
      element("span", health, `${health} (${node}, pid ${pid ?? "unknown"})`)));
  const shards = [...new Set(replicas.map((replica) => replica.shard))];
  const rows = shards.map((shard) => [shardLabel(shard), ...figures(all?.shards[shard]), health(shard)]);
  const headers = ["", "N", "avgdl", "segments", ...terms.map((term) => `df(${term})`), "replicas"];
  const failure = stats.reason ?? status.reason;
  $("#shards").replaceChildren(
    rows.length ? table(headers, [...rows, ["global", ...figures(all), ""]]) : "",
    failure ? element("p", "lost", failure.message) : "",
  );
  if (!all) return;
  $("#index").textContent = `${number(all.N)} documents in ${all.shards.length} shard(s), ` +
    `routed by ${all.route}, at commit ${all.commit}`;
}

function show() {
  const given = state();
  form.reset();
  for (const name of ["q", "k", ...SLIDERS]) if (given.has(name)) form[name].value = given.get(name);
  for (const name of SLIDERS) $(`#${name}-value`).value = given.get(name) ?? form[name].value;
  form.compare.checked = given.get("compare") !== "off";
  document.title = given.get("q") ? `${given.get("q")} · shardrank` : "shardrank";
  showError(null);
  showRankings();
  showShards();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const isNew = form.q.value !== state().get("q");
  remember({ q: form.q.value, explain: null }, isNew ? "pushState" : "replaceState");
  show();
});

let settling;
$(".controls").addEventListener("input", ({ target }) => {
  if (!target.validity.valid) return;
  if (SLIDERS.includes(target.name)) $(`#${target.name}-value`).value = target.value;
  remember({ [target.name]: target.name !== "compare" ? target.value : target.checked ? null : "off" });
  clearTimeout(settling);
  settling = setTimeout(showRankings, 60);
});

$("#unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("#token").value.trim());
  event.target.reset();
  event.target.hidden = true;
  show();
  form.q.focus();
});

// The hit under the pointer or the focus lights up in both rankings.
for (const type of ["pointerover", "focusin"]) {
  addEventListener(type, ({ target }) => {
    const id = target.closest?.("li")?.dataset.id;
    for (const item of document.querySelectorAll("li")) item.classList.toggle("twin", item.dataset.id === id);
  });
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("[type=search], [type=password]")) return;
  event.preventDefault();
  form.q.focus();
  form.q.select();
});

addEventListener("popstate", show);
show();
while (true) {
  await new Promise((resolve) => setTimeout(resolve, HEALTH_MILLISECONDS));
  if (!document.hidden && $("#unlock").hidden) await showShards();
}
