//! The user's own keys, wherever Baton can know of them.

use crate::base::secrets::{Key, Secrets};
use crate::config::Config;
use crate::mcp;

/// From the environment, the providers in the config, and the tool servers. A config that cannot be read adds none.
pub fn own_keys() -> Vec<Key> {
    let providers = Vec::from_iter(Config::get().into_iter().flat_map(|config| &config.providers));
    let mut keys = Vec::new();
    for (name, value) in std::env::vars_os() {
        let (name, value, mut secrets) = (name.to_string_lossy(), value.to_string_lossy(), Secrets::default());
        secrets.add_setting(&name, &value);
        if providers.iter().any(|(_, provider)| provider.key_env.as_deref() == Some(&name)) {
            secrets.add_key(value.trim());
        }
        keys.extend(Key::all_of(&secrets, &format!("the key in {name}")));
    }
    for (name, provider) in providers {
        let mut secrets = Secrets::default();
        provider.headers.iter().for_each(|(header, value)| secrets.add_setting(header, value));
        provider.base_url.iter().for_each(|url| secrets.add_setting("base_url", url));
        keys.extend(Key::all_of(&secrets, &format!("a key of the provider `{name}`")));
    }
    for name in mcp::enabled().unwrap_or_default() {
        let secrets = mcp::Settings::of(&name).map(|settings| settings.secrets).unwrap_or_default();
        keys.extend(Key::all_of(&secrets, &format!("a key of the tool server `{name}`")));
    }
    keys
}
