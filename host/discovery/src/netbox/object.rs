//! A device or a virtual machine, as NetBox gives it.

use std::net::{IpAddr, SocketAddr};

use serde::Deserialize;
use serde_json::{Map, Value};
use trapline_config::{Address, Labels, NetBox, NetBoxObjects, Source};

use crate::Listed;

#[derive(Deserialize)]
pub struct Object {
    pub id: u64,
    name: Option<String>,
    primary_ip: Option<Ip>,
    primary_ip4: Option<Ip>,
    primary_ip6: Option<Ip>,
    site: Option<Related>,
    role: Option<Related>,
    platform: Option<Related>,
    tenant: Option<Related>,
    tags: Option<Vec<Related>>,
    custom_fields: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Ip {
    /// With the length of its prefix.
    address: String,
}

#[derive(Deserialize)]
struct Related {
    slug: Option<String>,
    name: Option<String>,
}

impl Related {
    /// The slug is what a filter takes, and it outlasts a change of the name.
    fn word(&self) -> Option<&str> {
        self.slug.as_deref().or(self.name.as_deref())
    }
}

impl Object {
    pub fn listed(self, objects: NetBoxObjects, netbox: &NetBox, source: &Source) -> Listed {
        let (id, suffix) = match objects {
            NetBoxObjects::Devices => (format!("netbox:device:{}", self.id), self.id.to_string()),
            NetBoxObjects::VirtualMachines => {
                (format!("netbox:vm:{}", self.id), format!("vm{}", self.id))
            }
        };
        // The value of a selection may come with its label.
        let field = self.custom_fields.as_ref().and_then(|all| all.get(&*netbox.credential_field));
        let credential = field.and_then(|field| field.get("value").unwrap_or(field).as_str());
        Listed {
            id: id.into(),
            suffix,
            address: self.address(netbox.prefer_ipv6, source.port).map_err(String::from),
            labels: self.labels(&source.labels),
            credential: credential.map(str::trim).filter(|name| !name.is_empty()).map(String::from),
            name: self.name,
        }
    }

    /// `primary_ip` is that of IPv6 where there are both, but most devices speak SNMP only on IPv4.
    fn address(&self, prefer_ipv6: bool, port: u16) -> Result<Address, &'static str> {
        let preferred = if prefer_ipv6 { &self.primary_ip6 } else { &self.primary_ip4 };
        let given = [preferred, &self.primary_ip, &self.primary_ip4, &self.primary_ip6];
        let Ip { address } =
            given.into_iter().flatten().next().ok_or("it has no primary IP address")?;
        let address = address.split('/').next().and_then(|address| address.parse::<IpAddr>().ok());
        SocketAddr::new(address.ok_or("its primary IP address cannot be read")?, port)
            .to_string()
            .parse()
    }

    /// `tags` is for reading, and a label for each tag is for `select`.
    fn labels(&self, of_source: &Labels) -> Labels {
        let related = [
            ("site", &self.site),
            ("role", &self.role),
            ("platform", &self.platform),
            ("tenant", &self.tenant),
        ];
        let related =
            related.into_iter().filter_map(|(key, one)| Some((key, one.as_ref()?.word()?)));
        let mut tags = Vec::from_iter(self.tags.iter().flatten().filter_map(Related::word));
        tags.sort_unstable();
        let (all, each) =
            (tags.join(","), Vec::from_iter(tags.iter().map(|tag| format!("tag_{tag}"))));
        let all = (!all.is_empty()).then_some(("tags", &*all));
        let each = each.iter().map(|key| (&**key, "true"));
        Labels::fitting(of_source.iter().chain(related).chain(all).chain(each))
    }
}
