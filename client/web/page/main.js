// Puts the page together, and draws it again whenever the address or an answer changes.

import { allAnswers, askAgain, now, replyTo, want, watchAnswers } from "./answers.js";
import { changesView } from "./changes.js";
import { codeView } from "./code.js";
import { compareView } from "./compare.js";
import { fill, h, keepingFocus } from "./dom.js";
import { flamePlan } from "./flame.js";
import { layoutView } from "./layout.js";
import { workloadsView } from "./lists.js";
import { banners, stayLive } from "./live.js";
import { Panel } from "./panel.js";
import { button } from "./parts.js";
import { Scope } from "./scope.js";
import { takeToken } from "./server.js";
import { snapshot } from "./snapshot.js";
import { address, current, go, link, watchState } from "./state.js";
import { timelinePlan } from "./timeline.js";
import { length, range } from "./times.js";
import { Toolbar } from "./toolbar.js";
import { hideTooltip, tooltip } from "./tooltip.js";
import { whyPlan } from "./why.js";

/** @typedef {import("./panel.js").Plan} Plan */

/** @param {Scope} scope */
function profileView(scope) {
	const flame = flamePlan(scope);

	return [flame, { ...whyPlan(scope), after: [...flame.needs, ...flame.extras ?? []] }];
}

/** @type {{name: string, title: string, plans: (scope: Scope) => Plan[]}[]} */
const VIEWS = [
	{ name: "changes", title: "Changes", plans: changesView },
	{ name: "workloads", title: "Workloads", plans: workloadsView },
	{ name: "profile", title: "Profile", plans: profileView },
	{ name: "code", title: "Code", plans: codeView },
	{ name: "struct", title: "Struct", plans: layoutView },
	{ name: "compare", title: "Compare", plans: compareView },
];
/** @param {import("./state.js").State} state A recording is no part of the history. */
const viewsOf = state => VIEWS.filter(({ name }) =>
	!state.record || !["changes", "workloads", "compare"].includes(name));
const STATUS = { method: "status", params: {} };

const toolbar = new Toolbar();
const alerts = h("div.alerts", { role: "alert" });
const tabs = h("nav.tabs", { "aria-label": "Views", tabindex: -1 });
const timeline = new Panel("timeline");
const details = h("div.details", { tabindex: -1 });
/** @type {Map<string, Panel>} */
let panels = new Map();
let tabsAddress = "";
/** @type {Scope | undefined} */
let scope;

/**
 * @param {Scope} shown
 * @param {string} name
 */
function drawTabs(shown, name) {
	const { selection } = shown;

	fill(tabs, viewsOf(shown.state).map(view => (!snapshot || view.name === name) && link(
		{ view: view.name, zoom: "" },
		{ class: "tab", "aria-current": view.name === name && "page" }, view.title)),
	selection && name !== "compare" && h("span.chip.selected", {},
		`${range(selection)} (${length(selection)})`, !snapshot &&
		button("×", () => go({ select: "", base: "", zoom: "" }),
			{ "aria-label": "Clear the selection" })),
	!selection && shown.isLive && !snapshot &&
		button("Refresh", () => allAnswers().forEach(askAgain)));
}

/** @param {Plan[]} plans */
function drawDetails(plans) {
	const names = plans.map(plan => plan.name);

	if (names.join() !== [...panels.keys()].join()) {
		panels = new Map(names.map(name => [name, panels.get(name) ?? new Panel(name)]));
		keepingFocus(details, () => fill(details, [...panels.values()].map(panel => panel.node)));
		details.dataset.panels = names.join(" ");
	}
	for (const plan of plans)
		panels.get(plan.name)?.show(plan, address({}));
}

/** @param {Status | undefined} status */
function drawAlerts(status) {
	const next = h("div", {}, banners(status));

	// A screen reader would say it again.
	if (next.textContent !== alerts.textContent)
		fill(alerts, [...next.children]);
}

/** @param {Plan} plan One that has an answer already keeps it. */
function questionsOf({ needs, extras = [], after = [] }) {
	return snapshot || after.every(replyTo) || needs.some(replyTo) ? [...needs, ...extras] : [];
}

function draw() {
	const state = current(), status = replyTo(STATUS)?.result;
	const views = viewsOf(state), view = views.find(each => each.name === state.view) ?? views[0];

	// Kept from answer to answer, or the default range would be asked for anew at each.
	scope ??= status && new Scope(state, status, now());
	/** @type {Plan} */
	const top = scope && !state.record ? timelinePlan(scope) :
		{ name: "timeline", title: "Timeline", needs: [STATUS], draw: () => ({ body: null }) };
	const plans = scope ? view.plans(scope) : [];

	want([STATUS, ...[top, ...plans].flatMap(questionsOf)]);
	document.title = [view.title, status?.host, "cachemon"].filter(Boolean).join(" · ");
	document.body.dataset.view = view.name;
	drawAlerts(status);
	toolbar.show(state, status, top.needs[0] === STATUS ? undefined :
		replyTo(top.needs[0])?.result);
	timeline.node.hidden = Boolean(scope && state.record);
	timeline.show(top, address({}));
	if (scope && tabsAddress !== address({})) {
		const shown = scope;

		tabsAddress = address({});
		keepingFocus(tabs, () => drawTabs(shown, view.name));
	}
	drawDetails(plans);
}

fill(document.body, toolbar.node, alerts,
	h("main", {}, toolbar.chips, timeline.node, tabs, details), tooltip);
watchAnswers(draw);
watchState(() => {
	scope = undefined;
	hideTooltip();
	draw();
});
if (!snapshot) {
	takeToken();
	addEventListener("hashchange", takeToken);
	stayLive(() => drawAlerts(replyTo(STATUS)?.result));
}
draw();
