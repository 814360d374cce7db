package config

import "net/url"

func (s *Settings) checkNotifyURL(env *environment) {
	u, err := url.Parse(s.NotifyURL.Reveal())
	env.require(s.NotifyURL.IsZero() || err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "",
		"NOTIFY_URL", "write an address that starts with https:// or http://")
}
