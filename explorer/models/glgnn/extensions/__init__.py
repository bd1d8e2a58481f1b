"""This project's additions to GL-GNN. The plain preset turns all of them off.

module                           setting keys
selector                         evidence, sparsity, max_features
  selection_path, selection_loss   selection_lr
  path_validation, labeled_rows, duplicates
  significance                     false_keeps, borrow
    screening, association           interactions
scaling                          rescale
distance                         distance
appnp                            propagation
label_vote                       label_vote
consistency                      consistency, label_shares
graph_reweighting                weigh_graphs
edge_confidence                  doubt_edges
"""
