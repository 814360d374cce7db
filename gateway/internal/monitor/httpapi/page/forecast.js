import {html} from './dom.js';
import {bytes, duration, number, short} from './format.js';
import {card, row} from './parts.js';

function catchUp(f) {
  if (f.catch_up_seconds !== null) return duration(f.catch_up_seconds);
  return f.headroom === null ? 'unknown' : 'never';
}

function space(forecast) {
  const used = `${bytes(forecast.used_bytes)} used`;
  if (forecast.capacity_bytes === null) return row('Database full in', `${used}; BUCKETGATE_DATABASE_CAPACITY is not set`, html('b', 'unknown'));
  const full = forecast.days_until_full === null ? 'never' : duration(forecast.days_until_full * 86400);
  return row('Database full in', `${used} of ${bytes(forecast.capacity_bytes)}`, html('b', full));
}

export function forecastCard(forecast, feed) {
  const f = forecast?.feeds.find((candidate) => candidate.feed === feed);
  if (!f?.sample_seconds) return null;
  return card('half.forecast', 'Forecast', `${f.provisional ? 'provisional, ' : ''}from ${duration(f.sample_seconds)} of the log`, html('ul.list',
    row('A day', `${bytes(f.bytes_per_day)} in; the warehouse grows by about ${bytes(f.warehouse_growth_bytes_per_day)}`, html('b', `${short(f.rows_per_day)} rows`)),
    f.headroom !== null && row('Headroom', `${short(f.arriving_per_sec)} messages a second arrive; ${f.bottleneck} can take ${short(f.can_take_per_sec)}`,
      html('b', `${number(100 * f.headroom)}%`)),
    f.backlog > 0 && row('Caught up in', `${number(f.backlog)} messages behind`, html('b', catchUp(f))),
    space(forecast)));
}
