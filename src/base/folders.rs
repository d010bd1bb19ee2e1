//! Where the platform keeps Baton's config and data.

use std::path::PathBuf;

use directories::ProjectDirs;

use super::{Error, Result};

fn project() -> Result<ProjectDirs> {
    ProjectDirs::from("", "", "baton").ok_or_else(|| Error::new("cannot find a home folder").hint("Set HOME."))
}

pub fn config() -> Result<PathBuf> {
    Ok(project()?.config_dir().to_owned())
}

pub fn data() -> Result<PathBuf> {
    Ok(project()?.data_dir().to_owned())
}

pub fn cache() -> Result<PathBuf> {
    Ok(project()?.cache_dir().to_owned())
}
