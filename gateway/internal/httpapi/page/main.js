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

let report;
let forecast;

async function get(route) {
  // fetch refuses an address with a login in it, which the page's own may have.
  const response = await fetch(new URL(route, location.origin + location.pathname), {signal: AbortSignal.timeout(timeout)});
  if (!response.ok) throw new Error(`${response.status} ${response.statusText}`);
  return response.json();
}

function show() {
  const feeds = report.feeds.toSorted((a, b) => urgency[toneOf(a)] - urgency[toneOf(b)]);
  const withheld = report.withheld && quiet(prose(
    'Payloads, and reasons and errors that may quote them, are withheld. Set `BUCKETGATE_HTTP_TOKEN`, or run `bucketgate status`, to see them.'));
  update(document.getElementById('report'), [summary(report), html('.withheld', withheld), ...feeds.map((feed) => feedSection(feed, report, forecast))]);
  const {tone, text} = headline(report);
  document.title = `${marks[tone]} ${text} · Bucketgate`;
  document.getElementById('pulse').textContent = instant(report.at);
}

// Old figures must never pass for new ones.
function showOffline(cause) {
  const banner = document.getElementById('offline');
  document.body.classList.toggle('stale', Boolean(cause));
  banner.hidden = !cause;
  if (!cause) return;
  document.title = `${marks.bad} No answer · Bucketgate`;
  banner.textContent = `The gateway does not answer (${cause.message}). Messages wait in their queues while none runs; check that it does.` +
    (report ? ` Below is what it said at ${instant(report.at)}.` : '');
}

async function refreshStatus() {
  try {
    report = await get('api/status');
    show();
    showOffline(null);
  } catch (cause) {
    showOffline(cause);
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
