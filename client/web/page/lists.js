// The workloads, pods, functions and types to choose from, the costliest first.

import { h } from "./dom.js";
import { FEWEST_SAMPLES } from "./flame_tree.js";
import { amount, duration, eventTitle, fileName, percent } from "./format.js";
import { caption, codeLink, coverage, empty, leftOut, notes, rankSwitch, shareBar, table,
	typeLink } from "./parts.js";
import { link } from "./state.js";

/** @typedef {import("./scope.js").Scope} Scope */

const ROWS = 50;
/** A waiting part from fewer samples is marked, as in the terminal. */
const ROUGH_SAMPLES = 30;

/** @param {Row} row */
const timeCells = ({ cpu, wait, cpu_samples: samples }) => [
	...[cpu, wait].map(ns => typeof ns === "number" ? duration(ns) : "–"),
	cpu && typeof wait === "number" && (samples ?? 0) >= FEWEST_SAMPLES ?
		((samples ?? 0) < ROUGH_SAMPLES ? "~" : "") + percent(Math.min(wait / cpu, 1)) : "–",
];

/**
 * @param {Rows} report
 * @param {string[]} titles
 * @param {(row: Row) => import("./dom.js").Child[]} names
 */
function timeTable({ event, rows }, titles, names) {
	const isCount = event.unit !== "ns";

	return table(["#Share", ...isCount ? [`#${event.name}`] : [], "#CPU time",
		"#Waiting (estimate)", "#Waiting part", ...titles], rows.map(row => [
		shareBar(row.share), ...isCount ? [amount(row.value, event)] : [], ...timeCells(row),
		...names(row)]));
}

/** @param {Rows} report */
const functionTable = report =>
	timeTable(report, ["Function", "Object"], row => [codeLink(row), fileName(row.object)]);

/** @param {Rows} report */
const workloadTable = report => timeTable(report, ["Workload"], ({ workload }) =>
	[workload ? link({ workload, zoom: "" }, {}, workload) : "[other]"]);

/** @param {Rows} report */
const podTable = report => timeTable(report, ["Pod", "Container"], row => {
	const pod = `${row.namespace}/${row.pod}`, toProfile = { view: "profile", zoom: "" };

	return row.pod ? [link({ ...toProfile, pod }, {}, pod), row.container ?
		link({ ...toProfile, pod: `${pod}/${row.container}` }, {}, row.container) : "–"] :
		[h("span.muted", {}, row.other ? "[other]" : "[no pod]"), "–"];
});

/** @param {Rows} report */
const typeTable = ({ event, rows }) =>
	table(["#Share", `#${eventTitle(event)}`, "Type"], rows.map(row => [
		shareBar(row.share), amount(row.value, event),
		row.type ? typeLink(row.type, null) : h("span.muted", {}, "[unknown]")]));

/**
 * @param {Scope} scope
 * @param {string} noun
 * @param {import("./answers.js").Question} question
 * @param {(report: Rows) => HTMLElement} tabulate
 * @returns {import("./panel.js").Plan}
 */
const listPlan = (scope, noun, { method, params }, tabulate) => ({
	name: "list",
	title: `Choose a ${noun}`,
	needs: [{ method, params: { ...scope.part(), ...params, limit: scope.limit(ROWS) } }],
	draw(/** @type {Rows} */ report) {
		// `types` ends with those that only another event sampled.
		const rows = report.rows.filter(row => row.samples);
		const more = rows.length < report.rows.length ? 0 : report.more_rows;

		return {
			head: [caption(`${coverage(report)}. Shares are of ${report.event.name}.`),
				method === "query" && rankSwitch(scope)],
			body: rows.length ?
				[tabulate({ ...report, rows }), ...notes([leftOut(more, noun), ...report.notes])] :
				empty(`No ${report.event.name} samples here.`, report.notes),
		};
	},
});

/** @param {Scope} scope */
export const functionsPlan = scope => listPlan(scope, "function",
	{ method: "query", params: { by: "symbol", ...scope.ranking() } }, functionTable);

/** @param {Scope} scope */
export const typesPlan = scope =>
	listPlan(scope, "type", { method: "types", params: {} }, typeTable);

/** @param {Scope} scope */
export const workloadsView = scope => [
	{ ...listPlan(scope, "workload",
		{ method: "query", params: { by: "workload", ...scope.ranking() } }, workloadTable),
	name: "workloads" },
	{ ...listPlan(scope, "pod",
		{ method: "query", params: { by: "pod", ...scope.ranking() } }, podTable), name: "pods" },
];
