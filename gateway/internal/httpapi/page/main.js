// Keeps the page up to date with the gateway's JSON routes.
import {html, update} from './dom.js';
import {feedSection} from './feed.js';
import {instant} from './format.js';
import {prose, quiet} from './parts.js';
import {headline, summary, toneOf} from './summary.js';

const statusInterval = 2000;
const forecastInterval = 30000;
const timeout = 12000;
const urgency = {bad: 0, warn: 1, good: 2};
const marks = {bad: '✖', warn: '▲', good: '✔'};

let shownAt;
let forecast;

async function get(route) {
  // fetch refuses an address with a login in it, which the page's own may have.
  const response = await fetch(new URL(route, location.origin + location.pathname), {signal: AbortSignal.timeout(timeout)});
  if (!response.ok) throw new Error(`${response.status} ${response.statusText}`);
  return response.json();
}

function show(report) {
  const feeds = report.feeds.toSorted((a, b) => urgency[toneOf(a)] - urgency[toneOf(b)]);
  const withheld = report.withheld && quiet(prose(
    'Payloads, and reasons and errors that may quote them, are withheld. Set `BUCKETGATE_HTTP_TOKEN`, or run `bucketgate status`, to see them.'));
  update(document.getElementById('report'), [summary(report), html('.withheld', withheld), ...feeds.map((feed) => feedSection(feed, report, forecast))]);
  const {tone, text} = headline(report);
  document.title = `${marks[tone]} ${text} · Bucketgate`;
  document.getElementById('pulse').textContent = instant(report.at);
  shownAt = report.at;
}

// Old figures must never pass for new ones. Without a cause, the report is current.
function showStale(cause) {
  const banner = document.getElementById('offline');
  document.body.classList.toggle('stale', Boolean(cause));
  banner.hidden = !cause;
  if (!cause) return;
  document.title = `${marks.bad} No answer · Bucketgate`;
  banner.textContent = cause + (shownAt ? ` Below is the report of ${instant(shownAt)}.` : '');
}

async function refreshStatus() {
  let report;
  try {
    report = await get('api/status');
    show(report);
    showStale(null);
  } catch (failure) {
    showStale(report ? `This page cannot show the gateway's report (${failure.message}). Reload it.` :
      `The gateway does not answer (${failure.message}). Check that it runs; messages wait in their queues meanwhile.`);
  }
}

async function refreshForecast() {
  forecast = await get('api/forecast').catch(() => null); // the status says what is wrong
}

// A tab out of sight goes on, as slowly as the browser likes, so that its title stays true.
async function repeat(refresh, interval) {
  await refresh();
  setTimeout(repeat, interval, refresh, interval);
}

document.addEventListener('visibilitychange', () => document.hidden || refreshStatus());
repeat(refreshForecast, forecastInterval);
repeat(refreshStatus, statusInterval);
