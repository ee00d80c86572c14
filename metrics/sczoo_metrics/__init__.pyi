from .agreement import adjusted_rand_index as adjusted_rand_index
from .agreement import best_mapping as best_mapping
from .agreement import classification_scores as classification_scores
from .agreement import clustering_scores as clustering_scores
